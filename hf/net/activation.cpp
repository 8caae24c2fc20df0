#include "hf/net/activation.hpp"

#include "hf/core/formulas.hpp"
#include "hf/core/names.hpp"

namespace hf {
namespace {

/// In the order of ActivationKind.
constexpr std::array<std::string_view, 5> activation_names{"linear", "tanh", "logistic", "relu",
                                                           "exponential"};

}  // namespace

Activation Activation::named(std::string_view name) {
  Activation activation;
  activation.kind_ = enumerator_named<ActivationKind>("activation", name, activation_names);
  return activation;
}

std::string_view Activation::name() const { return activation_names.at(static_cast<std::size_t>(kind_)); }

}  // namespace hf
