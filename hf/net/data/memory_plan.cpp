#include "hf/net/data/memory_plan.hpp"

#include <algorithm>
#include <cmath>

#include "hf/core/backend/backend_access.hpp"
#include "hf/core/backend/dry_run.hpp"
#include "hf/core/base/machine.hpp"
#include "hf/core/base/require.hpp"
#include "hf/solver/update/settings.hpp"

namespace hf {
namespace {

/// What a part that holds some rows allocates for each. `make(backend, rows)` builds the part.
template <class Make>
double bytes_of_row(const Make& make) {
  constexpr Index rows = 4;  // With fewer, a column would be padded.
  DryRun backend;
  make(backend, rows);
  return backend.peak_bytes() / rows;
}

/// Upper bounds, in bytes.
struct Costs {
  double trace_row, sweep_row, sample_row, chunk_row, fixed;
};

// Three chunks can be in memory at once: the gradient's, the curvature's and a passing one. The training and
// the validation data each hold a chunk's cases, and a GPU has two more on their way.
Costs costs_of(const BackendHandle& handle, const Layout& layout, const MemoryPlan::Needs& needs) {
  const auto bytes = [&](Index cols) {
    return static_cast<double>(padded_stride(cols, layout.dtype()) * element_size(layout.dtype()));
  };
  const SweepNeeds fused = layout.has_fused_sweeps() ? BackendAccess::backend(handle).needs_of_sweeps(
                                                           layout.mlp_layers(), layout.dtype())
                                                     : SweepNeeds();
  double trace = bytes(fused.of_row) + bytes_of_row([&](Backend& backend, Index rows) {
                   return Trace(backend, layout, rows, 1, Slopes::kept);
                 });
  double derivatives = bytes(layout.widest_matrix()) + bytes_of_row([&](Backend& backend, Index rows) {
                         return ActivationBuffers(backend, layout, rows, 1);
                       });
  double data = bytes(layout.input_cols()) + bytes(layout.state_size()) + bytes(1);
  // How much of this a term needs depends on its targets, which have yet to be read.
  for (const Term& term : layout.terms()) {
    const Index width = layout.width_of(term.node);
    data += bytes(term.loss.target_count.value_or(width)) + bytes(width) + bytes(1);
    trace += bytes(width) * static_cast<double>(term.loss.kind == LossKind::custom_row ? width : 1);
    derivatives += 3 * bytes(width) + bytes(1);
  }
  // Beside the solver's vectors there are the net's own, a mask, and the copies by which a training goes
  // back.
  const double further_vectors = needs.bytes > 0 ? 6 : 2;
  const double sweep = trace + derivatives, vectors = further_vectors + 2 * static_cast<double>(fused.copies);
  return {trace, sweep, sweep + data, 3 * sweep + 4 * data,
          needs.bytes + static_cast<double>(needs.sampled_rows) * (sweep + data) +
              vectors * bytes(layout.stored_size())};
}

}  // namespace

void require_memory_for(const Backend& backend, const Layout& layout, double copies,
                        std::string_view purpose) {
  const auto parameters = static_cast<double>(layout.flat_size());
  const std::string what = fmt::format("{} {} parameters", purpose, layout.flat_size());
  require_memory(copies * parameters * static_cast<double>(element_size(layout.dtype())),
                 backend.info().memory, backend.info().device, what, "use narrower layers");
  require_host_memory(parameters * sizeof(double), what, "use narrower layers");  // For the flat vector.
}

void require_memory_to_train(const Backend& backend, const Layout& layout, const TrainOptions& options) {
  const double vectors = is_first_order(options.method)                   ? 4
                         : options.preconditioner == Preconditioner::none ? 8
                                                                          : 12;
  require_memory_for(backend, layout, vectors, "training");
}

// The need is rounded up past the next hundredth, so that a budget copied from the message is enough.
void require_budget(const BackendHandle& backend, double bytes) {
  const double budget = BackendAccess::allowance(backend).given_memory.value_or(bytes);
  require(bytes <= budget,
          "the memory budget is {:.7g} MB, but this net and its solver need {:.2f} MB; raise it, or use "
          "narrower layers, or a smaller `preconditioner_batch` or `chunk_size`",
          budget / 1e6, std::ceil((bytes + 1) / 1e4) / 100);
}

double MemoryPlan::least_bytes(const BackendHandle& backend, const Layout& layout, const Needs& needs) {
  const Costs costs = costs_of(backend, layout, needs);
  return costs.fixed + static_cast<double>(needs.chunk_cases * needs.steps) * costs.chunk_row;
}

MemoryPlan::MemoryPlan(const BackendHandle& backend, const Layout& layout, const Needs& needs) {
  require_budget(backend, least_bytes(backend, layout, needs));
  const Costs costs = costs_of(backend, layout, needs);
  trace_bytes_ = costs.trace_row;
  sweep_bytes_ = costs.sweep_row;
  sample_bytes_ = costs.sample_row;
  const double rest = BackendAccess::allowance(backend).memory() - costs.fixed;
  const Index together = layout.has_memory() ? needs.steps : 1;

  // A GPU needs large products to be busy. On the CPU, smaller chunks stay nearer to the cache. A scan needs
  // several cases for each thread, however long they are.
  const Index elements = backend.device() == Device::gpu ? Index{1} << 26 : Index{1} << 22;
  const Index suitable = std::max({elements / layout.units(), Index{256}, 64 * together});
  const double affordable = std::clamp(rest / 2 / costs.chunk_row, static_cast<double>(needs.steps), 1e15);
  most_chunk_rows_ = std::min(suitable, static_cast<Index>(affordable));
  spare_ = rest -
           static_cast<double>(std::max(most_chunk_rows_, needs.chunk_cases * needs.steps)) * costs.chunk_row;
}

MemoryPlan MemoryPlan::unlimited(const BackendHandle& backend, const Layout& layout) {
  MemoryPlan plan(backend, layout);
  plan.spare_ = INFINITY;
  return plan;
}

bool MemoryPlan::take_for_cases(Index cases, const BatchForm& form) {
  return cases <= most_kept_cases &&
         take(static_cast<double>(cases) * static_cast<double>(form.case_bytes()));
}

bool MemoryPlan::take(double bytes) {
  if (bytes > spare_) return false;
  spare_ -= bytes;
  return true;
}

}  // namespace hf
