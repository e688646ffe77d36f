// The live light, and the notices that say how far the figures can be relied on.

import { silence } from "./answers.js";
import { find, html, reconcile, write } from "./dom.js";
import * as format from "./format.js";
import { moment } from "./periods.js";

const SILENT_MS = 3_000;
const RESTORING = "The counts are being restored, and will be back by themselves.";

export function showCondition(context, isPaused) {
  const { snapshot, now, asked } = context;
  const trouble = troubleOf(context);
  const limits = snapshot ? limitsOf(context) : [];
  const stale = trouble && snapshot && `These figures may be out of date. ${trouble}`;
  const missing = !snapshot && (whyMissing(context) ?? trouble);
  show("#trouble", "stale", [stale]);
  show("#notices", "", [missing, ...limits, snapshot?.crowd && crowding(snapshot.crowd)]);
  write(find("footer"), snapshot ? remarksOn(snapshot).filter(Boolean).join(" ") : "");

  const conditions = {
    Waiting: !snapshot,
    Stale: trouble,
    Paused: isPaused,
    Partial: limits.length,
    Past: asked.during && snapshot?.window_end <= now,
    Live: true,
  };
  const condition = Object.keys(conditions).find((one) => conditions[one]);
  document.body.className = condition.toLowerCase();
  write(find("#pulse b"), condition);
  write(
    find("#pulse span"),
    snapshot && !conditions.Past ? `updated ${format.ago(now - snapshot.ts)}` : "",
  );
  write(find("#pulse button"), isPaused ? "Resume" : "Pause");
}

function show(selector, tone, texts) {
  reconcile(find(selector), texts.filter(Boolean), {
    key: (text) => text.replace(/[\d,]+/g, ""),
    create: () => html("p", `notice ${tone}`),
    update: write,
  });
}

function troubleOf({ status, newest }) {
  const error = status.error ?? (newest.body && newest.error);
  if (error?.status === 401 || error?.status === 403) return "Reload the page, and sign in again.";
  if (error?.restoring) return RESTORING;
  if (error?.status) return "The service cannot answer just now.";
  if (error) return "The service cannot be reached.";
  if (silence(status) > SILENT_MS) return "The service is not answering.";
  return status.body?.stale && "The service is not keeping up with new baskets.";
}

function whyMissing({ asked, views, view, where, word, status, newest, windows }) {
  if (views.length && !view)
    return `There is no view ${format.quoted(asked.view)}. Choose another.`;
  if (status.error || !status.body) return null;
  if (newest.error?.restoring) return RESTORING;
  if (!status.body.scopes) return status.body.stale ? null : "Waiting for the first baskets.";
  if (!newest.error) return null;
  const isRefused = [400, 404].includes(newest.error.status);
  if (isRefused && where.during && windows.length)
    return "That period is not kept. Choose another.";
  if (isRefused && word)
    return `There is no ${word} ${format.quoted(where.scope)}. Choose another.`;
  return where.during ? "That period is being counted…" : "The service cannot answer just now.";
}

function limitsOf({ snapshot, view }) {
  const { complete, rules_cut: rulesCut, counts_from: from, input_gaps: gaps } = snapshot;
  return [
    !(complete || snapshot.abridged) &&
      "There are too many sets to list them all. The counts that are shown are exact.",
    rulesCut && `Only the ${format.counted(snapshot.rules, "leading rule")} are kept.`,
    from !== null && `Some baskets from before ${moment(from, view)} are not counted.`,
    gaps && "Some baskets were lost on their way here, and are not counted.",
  ].filter(Boolean);
}

function crowding({ baskets, itemsets, top_itemsets: top, size, label }) {
  return (
    `${format.counted(baskets, "near-identical basket")} take ${format.whole(itemsets)} ` +
    `of the top ${format.counted(top, "set")}, and push others out. ` +
    `They share ${format.counted(size, "item")}, such as ${label}. ` +
    "Whoever runs this service can leave out those items or baskets."
  );
}

function remarksOn({ late, level, unlisted_items: unlisted, abridged, complete_to_size: size }) {
  return [
    abridged &&
      `A set of more than ${format.counted(size, "item")} is not listed ` +
        "if it is only ever bought as part of one larger set.",
    late && `Left out: ${format.counted(late, "basket")} dated too far ahead.`,
    unlisted && `Not counted: ${format.counted(unlisted, "item")} with no ${format.words(level)}.`,
  ];
}
