#include "hf/net/memory_plan.hpp"

#include <algorithm>
#include <cmath>

#include "hf/core/backend_access.hpp"
#include "hf/core/require.hpp"

namespace hf {
namespace {

/// Upper bounds on the elements that one row needs, padding included.
struct RowSizes {
  Index data = 0;         ///< In a Batch.
  Index trace = 0;        ///< In a Trace and the LossHessians.
  Index derivatives = 0;  ///< In Rooms and a LossHead, and the scratch beside them.
};

RowSizes row_sizes(const Layout& layout) {
  const auto padded = [&](Index cols) { return padded_stride(cols, layout.dtype()); };
  const Index states = layout.width_of(plant_node);
  const Index of_plant = layout.has_plant() ? padded(layout.input_cols()) + padded(states) : 0;
  RowSizes sizes{padded(layout.input_cols()) + padded(layout.state_size()) + 1,
                 of_plant + states * (padded(states) + padded(layout.outputs())), of_plant + 1};
  Index widest = 0;
  for (const LayerLayout& layer : layout.layers()) {
    const Index room = padded(layer.width) +
                       (layer.is_recurrent() ? 2 * padded(layer.sums()) + padded(layer.state_size()) : 0);
    sizes.derivatives += room;
    sizes.trace += room + (layer.joins_inputs() ? padded(layer.matrix_cols()) : 0) +
                   layer.slope_rows() * padded(layer.slopes());
    widest = std::max(widest, padded(layer.matrix_cols()));
  }
  sizes.derivatives += widest;
  for (const Term& term : layout.terms()) {
    const Index width = layout.width_of(term.node);
    sizes.data += padded(term.loss.target_count.value_or(width)) + padded(width) + 1;
    sizes.trace += padded(width) * (term.loss.kind == LossKind::custom_row ? width : 1);
    sizes.derivatives += 3 * padded(width);
  }
  return sizes;
}

/// In bytes.
struct Costs {
  double trace_row, sweep_row, chunk_row, fixed;
};

// Three chunks can be in memory at once: the gradient's, the curvature's and a passing one. The training and
// the validation data each have room for a chunk's cases, and a GPU has two more on their way.
Costs costs_of(const BackendHandle& backend, const Layout& layout, const MemoryPlan::Needs& needs) {
  const auto bytes = [&](Index elements) {
    return static_cast<double>(elements * element_size(layout.dtype()));
  };
  const SweepNeeds sweeps = layout.has_whole_sweeps() ? BackendAccess::backend(backend).needs_of_sweeps(
                                                            layout.mlp_layers(), layout.dtype())
                                                      : SweepNeeds();
  RowSizes row = row_sizes(layout);
  row.trace += sweeps.of_row;
  const double sweep_row = bytes(row.trace + row.derivatives);
  const double vectors = needs.vectors + 2 * static_cast<double>(sweeps.copies);
  return {bytes(row.trace), sweep_row, 3 * sweep_row + 4 * bytes(row.data),
          needs.bytes + static_cast<double>(needs.sampled_rows) * (sweep_row + bytes(row.data)) +
              vectors * bytes(layout.layers().back().stored_end())};
}

}  // namespace

// The need is rounded up past the next hundredth, so that a budget copied from the message is enough.
void require_budget(const BackendHandle& backend, double bytes) {
  const double budget = BackendAccess::allowance(backend).given_memory.value_or(bytes);
  require(bytes <= budget,
          "the memory budget is {:.7g} MB, but this net and its solver need {:.2f} MB; raise it, or use "
          "narrower layers, or a smaller preconditioner_batch or chunk_size",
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
