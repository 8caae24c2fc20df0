#pragma once

#include "hf/solver/run/run.hpp"

namespace hf {

/// Makes a training of several runs resumable, whatever code decides on them. It notes each run's result, and
/// the whole state of the last. To resume, that code starts again from the top: the earlier runs return their
/// results at once, so it decides as it did before, and the last run goes on.
class Journal {
 public:
  /// With `earlier`, it puts the parameters back to where that training began.
  Journal(Backend& backend, const Tensor& parameters, const SavedState* earlier);

  /// Of the earlier training.
  Index earlier_updates() const { return earlier_updates_; }
  double earlier_seconds() const { return earlier_seconds_; }

  /// As hf::minimize. `fingerprint` stands for the data. Throws InputError if that or an option is not as
  /// before.
  Summary minimize(Objective& objective, const Tensor& mask, const TrainOptions& options, Communicator& ranks,
                   double fingerprint, Stage stage);

  /// Whether it has got beyond the earlier training.
  bool has_advanced() const {
    return updates_ + (live_ != nullptr ? live_->updates() : 0) > earlier_updates_;
  }
  bool has_replayed_all() const { return runs_ >= earlier_runs_; }

  // In a run's callback, or after a run.
  SavedState snapshot() const;
  /// The parameters to save. During the trial without decay, these are the tuned run's.
  const Tensor& best_parameters() const;

 private:
  Archive archive(Archive::Mode mode) { return {backend_, state_, mode}; }
  void note_or_compare(const std::string& name, const TrainOptions& options, double fingerprint);
  void write_progress(SavedState& state) const;
  Summary run_live(Objective& objective, const Tensor& mask, const TrainOptions& options,
                   Communicator& ranks);
  void archive_result(const Archive& result, Summary& summary);

  Backend& backend_;
  Tensor parameters_;
  SavedState state_;
  SavedState last_result_;  ///< It joins the state only if another run follows.
  Buffer before_trial_;
  Index earlier_runs_ = 0, earlier_updates_ = 0;
  double earlier_seconds_ = 0;
  // Of the runs that have ended.
  Index runs_ = 0, updates_ = 0;
  double seconds_ = 0;
  Run* live_ = nullptr;
  Stage stage_ = Stage::first;
};

}  // namespace hf
