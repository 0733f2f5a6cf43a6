/** The run in the header is B. This page chooses A, the run that it is compared with. */
import { useContext } from "preact/hooks";
import { chosen, Menu } from "../../components/Choice";
import { Empty } from "../../components/Empty";
import { Loaded } from "../../components/Loaded";
import { runTitle } from "../../data/format";
import type { Run } from "../../data/report";
import { isStored, storedValues } from "../../data/source";
import { useReport } from "../../data/useReport";
import { RunsContext } from "../../data/useRuns";
import { linkTo, setView, useView } from "../../state/view";
import { ModelChanges, WeightChanges, type ModelDiff } from "./ModelChanges";
import { TimeChanges, type TimeDiff } from "./TimeChanges";

/** Older runs of its kind come first, the nearest leading. A model and a checkpoint both hold weights. */
function basesFor(run: string, runs: Run[]): string[] {
  if (isStored) return storedValues("diff", run, "base");
  const at = runs.findIndex(({ id, kind }) => id === run && kind !== "events");
  const kind = runs[at]?.kind;
  const others = [...runs.slice(at + 1), ...runs.slice(0, at).reverse()].filter(({ id }) => id !== run);
  const alike = others.filter((other) => other.kind === kind);
  const withWeights = others.filter((other) => other.kind === "model" || other.kind === "checkpoint");
  return [...new Set([...alike, ...(kind === "profile" ? [] : withWeights)].map(({ id }) => id))];
}

function Changes({ report }: { report: TimeDiff | ModelDiff }) {
  if (report.summary.kind === "profile") return <TimeChanges report={report as TimeDiff} />;
  const View = report.summary.kind === "model" ? ModelChanges : WeightChanges;
  return <View report={report as ModelDiff} />;
}

export function ComparePage({ run }: { run: string }) {
  const ids = basesFor(run, useContext(RunsContext));
  const bases = Object.fromEntries(ids.map((id) => [id, runTitle(id)]));
  const wanted = useView().base;
  const base = wanted === undefined ? ids[0] : chosen(bases, wanted);
  const diff = useReport<TimeDiff | ModelDiff>("diff", base ? run : undefined, { base });
  if (!base) {
    return (
      <Empty title="Nothing to compare this with">
        Save a profile, model or checkpoint from before your change and one from after it, into the folder that you give
        to opscope.
      </Empty>
    );
  }
  return (
    <>
      <div class="toolbar sides">
        <Menu label="A, before" options={bases} value={base} onChoose={(id) => setView({ base: id })} />
        <span class="muted">B, after</span>
        <strong>{runTitle(run)}</strong>
        {!isStored && <a href={linkTo("compare", { run: base, base: run })}>Swap</a>}
      </div>
      <Loaded from={diff}>{(report) => <Changes report={report} />}</Loaded>
    </>
  );
}
