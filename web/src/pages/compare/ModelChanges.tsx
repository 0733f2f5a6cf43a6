/** Two models, or two sets of weights. */
import { Card, Verdict } from "../../components/Card";
import { scoped } from "../../components/columns";
import { Table } from "../../components/Table";
import { formatLarge, formatNumber, formatShare } from "../../data/format";
import type { Report, Row } from "../../data/report";
import { change, changeBar, signed, STATUS } from "./changes";

type Figure = "flops_change_share" | "parameters_change_share" | "changed_weights" | "largest_difference";
export type ModelDiff = Report<
  Partial<Record<Figure, number | null>> & { kind: "model" | "checkpoint" },
  { layers?: Row[]; tensors?: Row[] }
>;

const NAMES = [scoped("name"), { ...scoped("a_name"), title: "Name in A" }];
const TENSOR_COLUMNS = [
  ...NAMES,
  { key: "role", width: 110 },
  { key: "a_shape", title: "Shape in A", width: 130 },
  { key: "b_shape", title: "Shape in B", width: 130 },
  "changed_values",
  "largest_difference",
  { key: "change_share", title: "Of its norm" },
  STATUS,
];

function layerColumns(rows: Row[]) {
  return [
    ...NAMES,
    { key: "a_flops", title: "FLOPs in A" },
    { key: "b_flops", title: "FLOPs in B" },
    changeBar(change("flops_change", "Change", formatLarge), rows),
    { key: "a_parameters", title: "Parameters in A" },
    { key: "b_parameters", title: "Parameters in B" },
    change("parameters_change", "Change"),
    STATUS,
  ];
}

function Tensors({ rows }: { rows?: Row[] }) {
  if (!rows) return null;
  return (
    <Card title="Tensors">
      <Table name="tensors" rows={rows} columns={TENSOR_COLUMNS} tools />
    </Card>
  );
}

export function ModelChanges({ report: { summary, tables } }: { report: ModelDiff }) {
  const figures = {
    FLOPs: signed(formatShare(summary.flops_change_share), summary.flops_change_share),
    Parameters: signed(formatShare(summary.parameters_change_share), summary.parameters_change_share),
  };
  const layers = tables.layers ?? [];
  return (
    <>
      <Verdict lines={summary.verdict} figures={figures} />
      <Card title="Layers">
        <Table name="layers" rows={layers} columns={layerColumns(layers)} tools />
      </Card>
      <Tensors rows={tables.tensors} />
    </>
  );
}

export function WeightChanges({ report: { summary, tables } }: { report: ModelDiff }) {
  const figures = {
    "Changed weights": formatNumber(summary.changed_weights),
    "Largest difference": formatNumber(summary.largest_difference),
  };
  return (
    <>
      <Verdict lines={summary.verdict} figures={figures} />
      <Tensors rows={tables.tensors} />
    </>
  );
}
