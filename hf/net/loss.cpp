#include "hf/core/names.hpp"
#include "hf/net/loss_kind.hpp"

namespace hf {
namespace {

/// In the order of LossKind.
constexpr std::array<std::string_view, 3> loss_names{"squared", "softmax", "logistic"};

}  // namespace

Loss Loss::named(std::string_view name) {
  Loss loss;
  loss.kind_ = enumerator_named<LossKind>("loss", name, loss_names);
  return loss;
}

std::string_view Loss::name() const { return loss_names.at(static_cast<std::size_t>(kind_)); }

}  // namespace hf
