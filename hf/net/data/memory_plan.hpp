#pragma once

#include "hf/api/backend_handle.hpp"
#include "hf/net/sweep/batch.hpp"

namespace hf {

/// op::Gather counts in 32 bits.
inline constexpr Index most_kept_cases = std::numeric_limits<std::int32_t>::max();

/// Throws InputError if the user has set a smaller budget.
void require_budget(const BackendHandle& backend, double bytes);

/// Refuses at once, with an InputError, a net whose parameters the machine cannot hold that many times.
void require_memory_for(const Backend& backend, const Layout& layout, double copies,
                        std::string_view purpose);
/// The same for the fewest vectors with which those options train.
void require_memory_to_train(const Backend& backend, const Layout& layout, const TrainOptions& options);

/// Shares out one call's memory budget. The solver and the chunks come first. Whatever else is worth keeping
/// asks in turn, and what is refused is fetched or computed again when it is needed. The answers depend on
/// sizes alone, and not on the memory that happens to be free. A part that is freed before the
/// call ends takes from a copy of the plan, so that its share is free again afterwards.
class MemoryPlan {
 public:
  /// What a call needs however few cases it takes at a time.
  struct Needs {
    double bytes = 0;        ///< Of the solver.
    Index sampled_rows = 0;  ///< Of the preconditioner's sample, which is never split into chunks.
    Index steps = 1;         ///< Of a case.
    Index chunk_cases = 1;   ///< More if the user has set the chunk's size.
  };

  /// Throws InputError if the user has set a budget that is too small for that.
  MemoryPlan(const BackendHandle& backend, const Layout& layout, const Needs& needs);
  MemoryPlan(const BackendHandle& backend, const Layout& layout) : MemoryPlan(backend, layout, Needs()) {}

  static MemoryPlan unlimited(const BackendHandle& backend, const Layout& layout);

  /// The smallest budget that the constructor accepts.
  static double least_bytes(const BackendHandle& backend, const Layout& layout, const Needs& needs);

  Index most_chunk_rows() const { return most_chunk_rows_; }

  // Each returns whether the budget had enough left.
  bool take_for_cases(Index cases, const BatchForm& form);
  /// Reserves the trace of that many rows.
  bool take_for_traces(Index rows) { return take(static_cast<double>(rows) * trace_bytes_); }
  /// Reserves the trace and the derivatives of that many rows.
  bool take_for_sweeps(Index rows) { return take(static_cast<double>(rows) * sweep_bytes_); }

  /// Whether a larger solver would fit, with a sample of that many rows. It reserves nothing.
  bool has_spare(double bytes, Index sampled_rows) const {
    return bytes + static_cast<double>(sampled_rows) * sample_bytes_ <= spare_;
  }

 private:
  bool take(double bytes);

  double trace_bytes_, sweep_bytes_, sample_bytes_;  ///< Of a row.
  double spare_ = 0;
  Index most_chunk_rows_ = 1;
};

}  // namespace hf
