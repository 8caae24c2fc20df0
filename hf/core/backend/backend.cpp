#include "hf/core/backend/backend.hpp"

#include "hf/core/backend/lowering.hpp"

namespace hf {

void Backend::run(const Op& op) {
  validate(op);
  if (is_composite(op) && !fuses(op)) {
    lower(*this, op);
  } else {
    execute(op);
  }
}

Index Backend::workspace_for(const Op& composite) const { return workspace_for_lowering(composite); }

Loop Backend::make_host_loop(const Tensor& condition, std::function<void()> body) {
  return [this, condition, body = std::move(body)] {
    while (read(condition) != 0) body();
  };
}

double Backend::read(const Tensor& scalar) {
  double value = 0;
  download(scalar, {&value, DType::f64, 1, 1, 1});
  return value;
}

}  // namespace hf
