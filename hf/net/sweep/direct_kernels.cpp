#include "hf/api/kernels.hpp"
#include "hf/core/backend/staged_call.hpp"
#include "hf/core/backend/transfer.hpp"
#include "hf/core/base/require.hpp"
#include "hf/net/sweep/loss_head.hpp"

namespace hf::kernels {

void activate(const BackendHandle& backend, const Activation& activation, ConstView in, View out, View slopes,
              Options options) {
  const ActivationRule& rule = rule_of(activation);
  require(rule.form == ActivationRule::Form::formula,
          "kernels::activate takes the built-in element-wise activations, and '{}' is not one", rule.name);
  StagedCall call(backend, out.dtype);
  const Tensor x = call.in(as_row(in), "in");
  const op::Out y = call.out(as_row(out), "out", options.accumulate);
  const op::Out first = call.out(as_row(slopes), "slopes", options.accumulate);
  call.run_and_finish(rule.has_slope_in_output()
                          ? Op(op::Activate{rule.kind, x, {}, y, first})
                          : Op(op::ActivateAny{rule.kind, rule.soft_lif, x, y, first}));
}

void loss(const BackendHandle& backend, const Loss& loss, ConstView outputs, ConstView targets, View losses,
          View gradient, Options options) {
  require(!rule_of(loss).is_custom(), "kernels::loss takes the built-in losses, and '{}' is not one",
          loss.name());
  StagedCall call(backend, losses.dtype);
  const LossFunction function{
      call.backend(), rule_of(loss), call.in(outputs, "outputs"), {call.in(targets, "targets")}};
  function.score(call.out(as_column(losses), "losses", options.accumulate),
                 call.out(gradient, "gradient", options.accumulate));
  call.finish();
}

}  // namespace hf::kernels
