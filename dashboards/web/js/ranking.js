// Which findings the overview shows before the reader asks for all.

/**
 * Replicas that run from several folders, or under several names, each have a finding for one bug.
 * @param {Finding} finding
 */
function bugOf({ kind, culprit, note, phase }) {
  if (!culprit) return [kind, note || phase].join();
  return [
    kind,
    culprit.package ?? culprit.function,
    culprit.file?.split('/').at(-1),
    culprit.anonymous && culprit.line,
  ].join();
}

/**
 * The cards are every hang in progress, and then faults of other bugs in other services, so that no
 * service and no bug fills them. `others` has the worst fault of each service that got no card.
 * @param {Finding[]} findings In the report's order, which is kept. @param {number} room
 */
export function firstFindings(findings, room) {
  /** @type {Finding[]} */
  const cards = [];
  const newBug = (/** @type {Finding} */ finding) => cards.every((card) => bugOf(card) !== bugOf(finding));
  const newService = (/** @type {Finding} */ finding) =>
    cards.every((card) => !card.services.includes(finding.service));
  cards.push(...findings.filter(({ hang, note }) => hang && !note).slice(0, 2 * room));

  /** @type {((finding: Finding) => boolean)[]} */
  const preferences = [
    (finding) => !finding.note && newBug(finding) && newService(finding),
    (finding) => !finding.note && newBug(finding),
    (finding) => newBug(finding) || findings.length <= room,
  ];
  for (const prefers of preferences) {
    for (const finding of findings) {
      if (cards.length < room && !cards.includes(finding) && prefers(finding)) cards.push(finding);
    }
  }
  const rest = findings.filter((finding) => !finding.note && newService(finding));
  return {
    cards: findings.filter((finding) => cards.includes(finding)),
    others: rest.filter((finding) => rest.find(({ service }) => service === finding.service) === finding),
  };
}
