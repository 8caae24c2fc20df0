#pragma once

#include "hf/core/backend_handle.hpp"
#include "hf/net/batch.hpp"

namespace hf {

/// op::Gather counts in 32 bits.
inline constexpr Index most_kept_cases = std::numeric_limits<std::int32_t>::max();

/// Throws InputError if the user has set a smaller budget.
void require_budget(const BackendHandle& backend, double bytes);

/// Shares out one call's memory budget. The solver and the chunks come first. Whatever else is worth keeping
/// asks in turn, and what is refused is fetched or computed again when it is needed. The answers depend on
/// sizes alone, and not on the memory that happens to be free. A copy is for what ends before the original
/// does.
class MemoryPlan {
 public:
  /// What a call needs however few cases it takes at a time.
  struct Needs {
    double vectors = 2;      ///< Of the parameters' size.
    double bytes = 0;        ///< Beside those.
    Index sampled_rows = 0;  ///< That go through the net in one piece.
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

  // Each returns whether there was room.
  bool take_for_cases(Index cases, const BatchForm& form);
  /// For what a linearisation keeps of those rows.
  bool take_for_traces(Index rows) { return take(static_cast<double>(rows) * trace_bytes_); }
  /// For that, and derivatives too.
  bool take_for_sweeps(Index rows) { return take(static_cast<double>(rows) * sweep_bytes_); }

 private:
  bool take(double bytes);

  double trace_bytes_, sweep_bytes_;  ///< Of a row.
  double spare_ = 0;
  Index most_chunk_rows_ = 1;
};

}  // namespace hf
