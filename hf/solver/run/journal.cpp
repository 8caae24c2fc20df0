#include "hf/solver/run/journal.hpp"

#include "hf/core/base/require.hpp"

namespace hf {
namespace {

using Mode = Archive::Mode;

/// Writes every option that changes an update, or where a run ends by itself.
void write_options(const Archive& state, TrainOptions options) {
  for_each_field(options, [&]<class T>(const std::string& name, T& value) {
    std::vector<double> numbers;
    if constexpr (std::is_same_v<T, std::uint64_t>) {
      numbers = {static_cast<double>(value >> 32), static_cast<double>(value & 0xFFFF'FFFF)};
    } else if constexpr (std::is_same_v<T, std::vector<ParameterRange>>) {
      for (const auto [first, count] : value)
        numbers.insert(numbers.end(), {static_cast<double>(first), static_cast<double>(count)});
    } else {
      const bool may_change = name.starts_with("max_") || name == "is_resumable" || name == "resumes";
      return may_change ? void() : state(name, value);
    }
    state.numbers(name, numbers);
  });
}

}  // namespace

Journal::Journal(Backend& backend, const Tensor& parameters, const SavedState* earlier)
    : backend_(backend),
      parameters_(parameters),
      state_(earlier != nullptr ? *earlier : SavedState()),
      before_trial_(Buffer::like(backend, parameters)) {
  const Archive state = archive(earlier != nullptr ? Mode::read : Mode::write);
  state("runs", earlier_runs_);
  state("updates", earlier_updates_);
  state("seconds", earlier_seconds_);
  state.tensor("start", parameters_);
}

Summary Journal::minimize(Objective& objective, const Tensor& mask, const TrainOptions& options,
                          Communicator& ranks, double fingerprint, Stage stage) {
  const std::string name = std::to_string(runs_);
  state_.merge(last_result_);
  last_result_.clear();
  note_or_compare(name, options, fingerprint);
  stage_ = stage;
  Summary summary;
  if (runs_ + 1 < earlier_runs_) {
    archive_result(archive(Mode::read).within("result." + name), summary);
  } else {
    summary = run_live(objective, mask, options, ranks);
    archive_result({backend_, last_result_, Mode::write, "result." + name + "."}, summary);
  }
  backend_.run(op::Copy{parameters_, before_trial_});
  ++runs_;
  updates_ += summary.updates;
  seconds_ += summary.seconds;
  return summary;
}

void Journal::note_or_compare(const std::string& name, const TrainOptions& options, double fingerprint) {
  const std::string prefix = "options." + name + ".";
  SavedState present;
  const Archive writer(backend_, present, Mode::write, prefix);
  writer("cases", fingerprint);
  if (runs_ < earlier_runs_) {
    require(state_[prefix + "cases"] == present.begin()->second,
            "the run to resume had other data, or held out other cases; give it the same, or begin a new run "
            "from its weights");
  }
  write_options(writer, options);
  if (runs_ >= earlier_runs_) return state_.merge(present);
  // An option that a later release adds is not in the state.
  for (const auto& [key, value] : present) {
    const auto known = state_.find(key);
    require(known == state_.end() || known->second == value,
            "the run to resume had another `{}`; only the limits can change, unless you begin a new run from "
            "its weights",
            key.substr(prefix.size()));
  }
}

Summary Journal::run_live(Objective& objective, const Tensor& mask, const TrainOptions& options,
                          Communicator& ranks) {
  Run run(objective, {backend_, parameters_, mask}, options, ranks);
  if (runs_ < earlier_runs_) run.archive(archive(Mode::read).within("run"));
  live_ = &run;
  try {
    while (!run.stop()) run.step();
    write_progress(state_);
  } catch (...) {
    updates_ += run.updates();
    live_ = nullptr;
    throw;
  }
  live_ = nullptr;
  return run.finish();
}

void Journal::archive_result(const Archive& result, Summary& summary) {
  hf::archive(result, summary);
  result.tensor("parameters", parameters_);
}

void Journal::write_progress(SavedState& state) const {
  std::erase_if(state, [](const auto& entry) { return entry.first.starts_with("run."); });
  const Archive writer(backend_, state, Mode::write);
  Index runs = runs_ + 1, updates = updates_ + live_->updates();
  double seconds = seconds_ + live_->seconds();
  writer("runs", runs);
  writer("updates", updates);
  writer("seconds", seconds);
  live_->archive(writer.within("run"));
}

SavedState Journal::snapshot() const {
  SavedState state = state_;
  if (live_ != nullptr) write_progress(state);
  return state;
}

const Tensor& Journal::best_parameters() const {
  if (live_ == nullptr) return parameters_;
  return stage_ == Stage::trial ? before_trial_ : live_->best_parameters();
}

}  // namespace hf
