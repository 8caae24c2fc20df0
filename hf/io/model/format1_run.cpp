// Format 1 stores a training as up to three runs of the user's own net: with the tuned decay, without decay,
// and with the held-out cases. It has the options of each, the results of all but the last, and the last
// one's whole state. Those are the stages of a plan, so only their bookkeeping changes.

#include "hf/io/model/format1_run.hpp"

#include <algorithm>

#include "hf/model/distinct_rows.hpp"
#include "hf/plan/plan_state.hpp"
#include "hf/solver/run/run.hpp"
#include "hf/solver/update/weight_decay.hpp"

namespace hf {
namespace {

using Mode = Archive::Mode;

void copy_entries(const SavedState& from, const std::string& prefix, SavedState& to,
                  const std::string& new_prefix) {
  for (const auto& [key, array] : from) {
    if (key.starts_with(prefix)) to[new_prefix + key.substr(prefix.size())] = array;
  }
}

/// Format 1's histories have no column for the member.
Summary read_summary(Backend& backend, SavedState& old, const std::string& prefix) {
  std::vector<double> members(old[prefix + "history.number"].bytes.size() / sizeof(double));
  Archive(backend, old, Mode::write, prefix).numbers("history.member", members);
  Summary summary;
  archive(Archive(backend, old, Mode::read, prefix), summary);
  return summary;
}

void append_history(const Summary& run, Stage stage, Index member, PlanState& plan) {
  const Update last = plan.history.empty() ? Update() : plan.history.back();
  plan.finished_updates = last.number;
  for (Update update : run.history) {
    update.number += last.number;
    update.products += last.products;
    update.seconds += last.seconds;
    update.stage = stage;
    update.member = member;
    plan.history.push_back(update);
  }
}

void finish(Member& member, const Summary& run, Index earlier_updates) {
  member.weight_decay = run.weight_decay;
  member.damping = run.kept_update > 0 ? run.history[run.kept_update - 1].damping : 0;
  member.preconditioner = run.preconditioner;
  member.updates = run.updates;
  member.kept_update = earlier_updates + run.kept_update;
  member.loss = run.loss;
  member.score = run.validation_loss.value_or(0);
  member.stop = run.stop;
}

}  // namespace

SavedState migrate_run_of_format_1(Backend& backend, SavedState old, bool is_model) {
  const Archive state(backend, old, Mode::read);
  PlanState plan;
  Index runs = 0;
  state("runs", runs);
  state.require_sound("runs", runs >= 1 && runs <= 3);
  state("seconds", plan.seconds);
  state.array("start", plan.start);

  for (Index k = 0; k < runs; ++k) {
    const bool is_last = k + 1 == runs;
    const std::string prefix = is_last ? "run.summary." : "result." + std::to_string(k) + ".";
    const Summary run = read_summary(backend, old, prefix);
    const bool holds_out = is_last ? old.contains("run.best.loss") : run.validation_loss.has_value();
    if (k > 0 && !holds_out) {
      // Only the winner went on with all cases, and only the trial's winner without a decay.
      std::optional<double> decay;
      state("options." + std::to_string(k) + ".weight_decay", decay);
      const Index winner = decay > 0 ? 0 : k - 1;
      state.require_sound("runs", is_last);
      plan.members[winner].share = 1;
      append_history(run, Stage::more_cases, winner, plan);
      continue;
    }
    Member& member = plan.members.emplace_back(Member{k, holds_out ? 0 : no_fold});
    append_history(run, k == 0 ? Stage::first : Stage::trial, k, plan);
    if (is_last) continue;
    state.array(prefix + "parameters", member.parameters);
    finish(member, run, plan.finished_updates);
  }

  SavedState next;
  const Archive writer(backend, next, Mode::write);
  plan.archive(writer.within("plan"));
  copy_entries(old, "run.", next, "run.");
  if (next.contains("run.hessian_free.products")) {
    Index none = 0;
    for (const char* name : {"sketch", "corrects", "halvings", "next_halvings"})
      writer.within("run.hessian_free")(name, none);
    double whole = 1;
    writer("run.hessian_free.first_length", whole);
  }
  if (next.contains("run.hessian_free.step.length"))
    next["run.hessian_free.step.kept_share"] = next["run.hessian_free.step.length"];
  copy_entries(old, "options.0.", next, "options.");
  next["cases"] = std::exchange(next["options.cases"], {});
  next.erase("options.cases");
  if (!is_model) return next;

  // A model's options were stored as its first stage had changed them, so those cannot be compared.
  bool is_set = true;
  writer(std::string(rows_as_given_key), is_set);
  std::optional<bool> tuned;
  state("options.0.tunes_weight_decay", tuned);
  if (tuned == true) {
    next.erase("options.patience");
    next.erase("options.keeps_best");
    next.erase("options.weight_decay");
  } else if (plan.members.front().fold == no_fold) {
    // A table of a few rows had a fixed decay, which the tuning now starts from.
    double decay = 0;
    state("options.0.weight_decay", decay);
    WeightDecay::archive_start(writer.within("run.hessian_free.evidence"), decay);
    next.erase("options.weight_decay");
    next.erase("options.tunes_weight_decay");
  }
  return next;
}

}  // namespace hf
