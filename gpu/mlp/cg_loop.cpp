#include "gpu/mlp/cg_loop.hpp"

#include <span>

namespace hf::gpu {
namespace {

/// Removes the first operation if it is of that kind, and returns it.
template <class Operation>
const Operation* take_next(std::span<const Op>& rest) {
  const Operation* next = rest.empty() ? nullptr : std::get_if<Operation>(&rest.front());
  if (next != nullptr) rest = rest.subspan(1);
  return next;
}

bool is_product_of(const op::Multiply* multiply, const Tensor& a, const Tensor& b, const Tensor& out) {
  return multiply != nullptr && multiply->a.data == a.data && multiply->b.data == b.data &&
         multiply->out.data == out.data && !multiply->out.accumulate && is_aligned(b);
}

}  // namespace

std::optional<CgLoop> CgLoop::match(const Tensor& condition, const std::vector<Op>& body) {
  std::span rest(body);
  const auto* scale_before = take_next<op::Multiply>(rest);
  const auto* product = take_next<op::MlpProduct>(rest);
  const auto* scale_after = take_next<op::Multiply>(rest);
  const auto* step = take_next<op::CgStep>(rest);
  if (product == nullptr || step == nullptr || product->result.data != step->ap.data ||
      condition.data != op::cg_scalar(step->scalars, &cg::Scalars::running).data)
    return {};

  CgLoop loop{.product = *product};
  if (scale_before != nullptr || scale_after != nullptr) {
    loop.scales = (scale_before != nullptr ? scale_before : scale_after)->b;
    if (!is_product_of(scale_before, step->p, loop.scales, product->direction) ||
        !is_product_of(scale_after, step->ap, loop.scales, step->ap))
      return {};
  }
  if (!step->turns()) {
    while (const auto* solve = take_next<op::KroneckerSolve>(rest)) loop.solves.push_back(*solve);
    if (const auto* orthogonalize = take_next<op::CgOrthogonalize>(rest)) loop.orthogonalize = *orthogonalize;
    step = take_next<op::CgStep>(rest);
  }
  if (step == nullptr || !rest.empty() || loop.solves.size() > most_solves) return {};
  loop.step = *step;
  return loop;
}

}  // namespace hf::gpu
