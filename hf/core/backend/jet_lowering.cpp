// The lowering of op::JetResiduals: a part at a time, and in it a layer at a time.

#include <algorithm>
#include <utility>

#include "hf/core/backend/lowering.hpp"
#include "hf/core/base/require.hpp"

namespace hf {
namespace {

/// The matrices of one part, which lie one after another in the scratch memory.
class PartSweeps {
 public:
  PartSweeps(const op::JetResiduals& op, const op::JetPart& part) : op_(op), part_(part) {
    const Index rows = part.inputs.rows, widest = std::ranges::max(op.widths);
    inputs_.push_back(part.inputs);
    for (Index k = 1; k < op.layers(); ++k) {
      inputs_.push_back(take(rows, op.widths[k] + 1));
      slopes_.push_back(op.jacobian ? take(rows, op.widths[k]) : Tensor{});
    }
    sums_ = take(rows, widest);
    if (op.jacobian) deltas_ = take(rows, widest);
    tape_ = take(2 * part.instructions.rows, part.points());
  }

  Index elements() const { return elements_; }

  void run(Backend& backend, Index first_point) const {
    const auto own = [&](const Tensor& all) { return all.slice_rows(first_point, part_.points()); };
    const Index last = op_.layers() - 1, used = op_.first_of(op_.layers()) + op_.unknowns;
    for (Index k = 0; k <= last; ++k) {
      const Tensor sums = sums_.slice_cols(0, op_.widths[k + 1]);
      backend.run(apply_weights(inputs_[k], weights_of(k), sums));
      if (k == last) break;
      backend.run(op::JetActivate{op_.kind, part_.jet_rows, part_.chain_terms, sums,
                                  inputs_[k + 1].slice_cols(0, sums.cols), slopes_[k]});
      backend.run(
          op::Copy{part_.inputs.slice_cols(op_.widths[0], 1), inputs_[k + 1].slice_cols(sums.cols, 1)});
    }
    const Tensor jacobian = own(op_.jacobian);
    backend.run(op::RunTape{part_.jet_rows, part_.instructions, sums_.slice_cols(0, op_.widths.back()),
                            part_.knowns, unknowns_in(op_.parameters), own(op_.weights), own(op_.residuals),
                            deltas_.slice_cols(0, op_.widths.back()), unknowns_in(jacobian), tape_});
    if (!jacobian) return;

    backend.run(op::Fill{jacobian.slice_cols(used, jacobian.cols - used), 0});
    for (Index k = last; k >= 0; --k) {
      const Tensor deltas = deltas_.slice_cols(0, op_.widths[k + 1]),
                   below = sums_.slice_cols(0, op_.widths[k]);
      backend.run(
          op::CaseGradients{deltas, inputs_[k], jacobian.slice_cols(op_.first_of(k), weights_of(k).size())});
      if (k == 0) break;
      backend.run(op::MatMul{deltas, weights_of(k).slice_cols(0, below.cols), below});
      backend.run(op::JetMultiply{part_.jet_rows, part_.adjoint_terms, slopes_[k - 1], below,
                                  deltas_.slice_cols(0, below.cols)});
    }
  }

 private:
  /// Rows begin on 16 bytes in either type.
  Tensor take(Index rows, Index cols) {
    const Index stride = padded_stride(std::max<Index>(cols, 2), DType::f32);
    return op_.scratch.carve(std::exchange(elements_, elements_ + rows * stride), rows, cols, stride);
  }

  Tensor weights_of(Index layer) const {
    const Index cols = op_.widths[layer] + 1;
    return op_.parameters.carve(op_.first_of(layer), op_.widths[layer + 1], cols, cols);
  }

  Tensor unknowns_in(const Tensor& rows) const {
    return op_.unknowns > 0 ? rows.slice_cols(op_.first_of(op_.layers()), op_.unknowns) : Tensor{};
  }

  const op::JetResiduals& op_;
  const op::JetPart& part_;
  Index elements_ = 0;
  std::vector<Tensor> inputs_;  ///< Of each layer.
  std::vector<Tensor> slopes_;  ///< The jets of f' in each hidden layer.
  Tensor sums_, deltas_, tape_;
};

}  // namespace

Index scratch_for(const op::JetResiduals& op) {
  Index most = 0;
  for (const op::JetPart& part : op.parts) most = std::max(most, PartSweeps(op, part).elements());
  return most;
}

void steps(Backend& backend, const op::JetResiduals& op) {
  require(op.scratch.cols >= scratch_for(op), "{}: its scratch is too small", describe(op));
  for (Index first = 0; const op::JetPart& part : op.parts) {
    if (part.points() > 0) PartSweeps(op, part).run(backend, first);
    first += part.points();
  }
}

}  // namespace hf
