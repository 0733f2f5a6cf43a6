import type { ComponentChildren } from "preact";
import { formatTime } from "../data/format";
import type { Finding } from "../data/report";
import { Card, Sentence } from "./Card";

export function Findings({
  findings,
  links,
}: {
  findings: Finding[];
  links?: (finding: Finding) => ComponentChildren;
}) {
  return (
    <ol class="findings">
      {findings.map((finding) => (
        <li key={finding.id}>
          <div class="claim">
            <h3>{finding.text}</h3>
            {finding.saving_us !== null && (
              <span class="saving">Could save {formatTime(finding.saving_us)} a step</span>
            )}
          </div>
          <p class="muted">{finding.evidence}</p>
          <p>
            <Sentence text={finding.remedy} />
          </p>
          {links && <p class="links">{links(finding)}</p>}
        </li>
      ))}
    </ol>
  );
}

export function FindingsIfAny({ findings }: { findings: Finding[] }) {
  if (!findings.length) return null;
  return (
    <Card title="What to change">
      <Findings findings={findings} />
    </Card>
  );
}
