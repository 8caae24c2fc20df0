// op::JetResiduals as one kernel. A block takes a few points of one part through every layer and the tape,
// and back, in shared memory. The nets of equations are so small that launches would otherwise take all the
// time.

#include <utility>

#include "gpu/device/jet_unit.cuh"
#include "gpu/device/shared_memory.cuh"
#include "gpu/runtime/launchers.hpp"

namespace hf::gpu {
namespace {

constexpr int most_layers = 8, parts_of_launch = 8;

template <class T>
struct Part {
  Terms<op::ChainTerm> chain_terms;
  Terms<op::ProductTerm> adjoint_terms;
  Terms<tape::Instruction> instructions;
  Grid<T> inputs, knowns;
  int jet_rows, points_of_block, first_block;
  Index first_point;
};

template <class T>
struct Work {
  ActivationKind kind;
  int layers, unknowns, stride;
  int widths[most_layers + 1];
  Part<T> parts[parts_of_launch];
  int part_count;
  Grid<T> parameters, weights, residuals, jacobian;
};

/// Shared memory holds the weights, then some matrices with a row for each row of each jet, and then the
/// tape's results. All rows have one stride, which is odd, so that a column lies in many banks.
class Layout {
 public:
  Layout(const Context& context, const op::JetResiduals& op)
      : stride_((std::ranges::max(op.widths) + 1) | 1),
        element_(element_size(op.parameters.dtype)),
        capacity_(static_cast<Index>(context.limits().shared_bytes) / element_),
        matrices_(op.jacobian ? 2 * op.layers() + 1 : 2) {
    for (Index k = 1; k <= op.layers(); ++k) of_weights_ += op.widths[k] * stride_;
  }

  int stride() const { return static_cast<int>(stride_); }
  /// How many points of the part fit into that share of a block's memory.
  Index most_points(const op::JetPart& part, Index sharers = 1) const {
    return (capacity_ / sharers - of_weights_) / of_point(part);
  }
  std::size_t bytes(const op::JetPart& part, Index points) const {
    return (of_weights_ + points * of_point(part)) * element_;
  }

 private:
  Index of_point(const op::JetPart& part) const {
    return matrices_ * part.jet_rows * stride_ + 2 * part.instructions.rows;
  }

  Index stride_, element_, capacity_, matrices_, of_weights_ = 0;
};

/// Calls `visit(row, col)` for every element, and then waits for the whole block.
template <class Visit>
__device__ void for_each_element(int rows, int cols, Visit visit) {
  for (int k = threadIdx.x; k < rows * cols; k += blockDim.x) visit(k / cols, k % cols);
  __syncthreads();
}

template <class T>
__device__ T strided_dot(const T* a, int a_stride, const T* b, int b_stride, int count) {
  T sum = 0;
#pragma unroll 4
  for (int k = 0; k < count; ++k) sum += a[k * a_stride] * b[k * b_stride];
  return sum;
}

template <class T>
__global__ void __launch_bounds__(block_size) residuals_of_jets(const __grid_constant__ Work<T> work) {
  using Matrix = tape::Cells<T>;
  int number = work.part_count - 1;
  while (work.parts[number].first_block > blockIdx.x) --number;
  const Part<T>& part = work.parts[number];
  const Index first = Index{blockIdx.x - part.first_block} * part.points_of_block,
              point = part.first_point + first;
  const int points = static_cast<int>(min(Index{part.points_of_block}, part.knowns.rows - first));
  const int jet_rows = part.jet_rows, rows = points * jet_rows, stride = work.stride, last = work.layers - 1;
  const int* const widths = work.widths;

  Matrix weights{shared_elements<T>(), stride};
  int first_unknown = 0, units = 0;
  for (int k = 0; k <= last; ++k) {
    const int cols = widths[k] + 1, count = widths[k + 1] * cols;
    for (int n = threadIdx.x; n < count; n += blockDim.x)
      weights(units + n / cols, n % cols) = work.parameters(0, first_unknown + n);
    first_unknown += count;
    units += widths[k + 1];
  }
  // Without a Jacobian, each layer's inputs take the place of the last one's.
  const bool keeps = static_cast<bool>(work.jacobian);
  const auto matrix = [&, base = &weights(units, 0)](int k) {
    return Matrix{base + k * rows * stride, stride};
  };
  const auto inputs_of = [&](int layer) { return matrix(keeps ? 2 + 2 * layer : 1); };
  const auto slopes_of = [&](int layer) { return keeps ? matrix(3 + 2 * layer) : Matrix{}; };
  const Matrix sums = matrix(0), deltas = keeps ? matrix(1) : Matrix{};

  for_each_element(rows, widths[0] + 1, [&](int row, int col) {
    inputs_of(0)(row, col) = part.inputs(first * jet_rows + row, col);
  });
  for (int k = 0; k <= last; ++k) {
    const Matrix in = inputs_of(k);
    for_each_element(rows, widths[k + 1], [&](int row, int unit) {
      sums(row, unit) = strided_dot(&in(row, 0), 1, &weights(unit, 0), 1, widths[k] + 1);
    });
    if (k == last) break;
    weights.data += widths[k + 1] * stride;
    const Matrix out = inputs_of(k + 1);
    for (int row = threadIdx.x; row < rows; row += blockDim.x)
      out(row, widths[k + 1]) = part.inputs(first * jet_rows + row, widths[0]);
    for_each_element(points, widths[k + 1], [&](int own, int unit) {
      activate_unit<T>(work.kind, part.chain_terms, sums, out, slopes_of(k), own * jet_rows, unit);
    });
  }

  const auto from = [](const Grid<T>& grid, Index row, Index col) {
    return grid ? &grid(row, col) : nullptr;
  };
  const tape::Machine<T> machine{{part.instructions.data, part.instructions.stride},
                                 {sums.data, stride},
                                 {from(part.knowns, first, 0), part.knowns.stride},
                                 {from(work.parameters, 0, first_unknown), 0},
                                 {from(work.weights, point, 0), work.weights.stride},
                                 {from(work.residuals, point, 0), work.residuals.stride},
                                 deltas,
                                 {from(work.jacobian, point, first_unknown), work.jacobian.stride},
                                 {matrix(keeps ? 2 * work.layers + 1 : 2).data, points},
                                 part.instructions.count,
                                 jet_rows,
                                 widths[last + 1],
                                 work.unknowns};
  for_each_element(points, 1, [&](int own, int /*col*/) { machine.run(own); });
  if (!keeps) return;

  const int used = first_unknown + work.unknowns;
  for_each_element(points, static_cast<int>(work.jacobian.cols) - used,
                   [&](int own, int col) { work.jacobian(point + own, used + col) = 0; });
  for (int k = last, first_weight = first_unknown; k >= 0; --k) {
    const Matrix in = inputs_of(k);
    const int cols = widths[k] + 1;
    first_weight -= widths[k + 1] * cols;
    for_each_element(points, widths[k + 1] * cols, [&](int own, int n) {
      work.jacobian(point + own, first_weight + n) = strided_dot(
          &deltas(own * jet_rows, n / cols), stride, &in(own * jet_rows, n % cols), stride, jet_rows);
    });
    if (k == 0) break;
    for_each_element(rows, widths[k], [&](int row, int unit) {
      sums(row, unit) = strided_dot(&deltas(row, 0), 1, &weights(0, unit), stride, widths[k + 1]);
    });
    weights.data -= widths[k] * stride;
    for_each_element(points, widths[k], [&](int own, int unit) {
      multiply_unit<T>(part.adjoint_terms, slopes_of(k - 1), sums, deltas, own * jet_rows, unit);
    });
  }
}

// A block has enough points for one unit a thread, if that leaves room for a second block beside it.
template <class T>
void launch_parts(Context& context, const op::JetResiduals& op) {
  const Layout layout(context, op);
  Work<T> work{op.kind,
               static_cast<int>(op.layers()),
               static_cast<int>(op.unknowns),
               layout.stride(),
               {},
               {},
               0,
               op.parameters,
               op.weights,
               op.residuals,
               op.jacobian};
  std::ranges::transform(op.widths, work.widths, [](Index width) { return static_cast<int>(width); });
  allow_all_shared_memory(context, residuals_of_jets<T>);
  Shape shape{{0}, {block_size}};
  Index first_point = 0;
  for (const op::JetPart& part : op.parts) {
    const Index wanted = std::min<Index>(block_size / layout.stride(),
                                         ceil_div(op.residuals.rows, context.limits().multiprocessors));
    const Index points = std::max<Index>(std::min(wanted, layout.most_points(part, 2)), 1);
    work.parts[work.part_count++] = {part.chain_terms,
                                     part.adjoint_terms,
                                     part.instructions,
                                     part.inputs,
                                     part.knowns,
                                     static_cast<int>(part.jet_rows),
                                     static_cast<int>(points),
                                     static_cast<int>(shape.grid.x),
                                     first_point};
    first_point += part.points();
    shape.grid.x += blocks_for(part.points(), points, INT32_MAX);
    shape.shared_bytes = std::max(shape.shared_bytes, layout.bytes(part, points));
    if (work.part_count < parts_of_launch && &part != &op.parts.back()) continue;
    launch(context, std::exchange(shape, {{0}, {block_size}}), residuals_of_jets<T>, work);
    work.part_count = 0;
  }
}

}  // namespace

bool can_fuse(const Context& context, const op::JetResiduals& op) {
  const Layout layout(context, op);
  return op.layers() <= most_layers &&
         std::ranges::all_of(op.parts, [&](const op::JetPart& part) { return layout.most_points(part) > 0; });
}

void run(Context& context, const op::JetResiduals& op) {
  with_real(op.parameters.dtype, [&]<class T>() { launch_parts<T>(context, op); });
}

}  // namespace hf::gpu
