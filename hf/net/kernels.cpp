#include "hf/net/kernels.hpp"

#include "hf/core/staged_call.hpp"
#include "hf/core/transfer.hpp"
#include "hf/net/loss_head.hpp"

namespace hf::kernels {

void activate(const BackendHandle& backend, const Activation& activation, ConstView in, View out, View slopes,
              Options options) {
  StagedCall call(backend, out.dtype);
  call.run_and_finish(op::Activate{kind_of(activation),
                                   call.in(as_row(in), "in"),
                                   {},
                                   call.out(as_row(out), "out", options.accumulate),
                                   call.out(as_row(slopes), "slopes", options.accumulate)});
}

void loss(const BackendHandle& backend, const Loss& loss, ConstView outputs, ConstView targets, View losses,
          View gradient, Options options) {
  StagedCall call(backend, losses.dtype);
  const Rows rows{.inputs = {}, .targets = call.in(targets, "targets"), .weights = {}};
  score(call.backend(), kind_of(loss), call.in(outputs, "outputs"), rows,
        call.out(as_column(losses), "losses", options.accumulate),
        call.out(gradient, "gradient", options.accumulate));
  call.finish();
}

}  // namespace hf::kernels
