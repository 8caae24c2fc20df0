#pragma once

#include "hf/core/formulas.hpp"
#include "hf/net/activation.hpp"

namespace hf {

/// What an Activation holds.
struct ActivationRule {
  enum class Form { formula, softmax, custom_unit, custom_layer };

  std::string name = "linear";
  Form form = Form::formula;
  ActivationKind kind = ActivationKind::linear;  ///< Of a formula.
  SoftLif soft_lif{};
  UnitActivation of_unit{};
  LayerActivation of_layer{};

  bool is_linear() const { return form == Form::formula && kind == ActivationKind::linear; }
  bool is_custom() const { return form == Form::custom_unit || form == Form::custom_layer; }
  bool is_elementwise() const { return form == Form::formula || form == Form::custom_unit; }
  /// Whether whole sweeps and scans can compute it.
  bool can_be_fused() const { return form == Form::formula && has_slope_in_output(kind); }

  /// How many rows of slopes, each as wide as the layer, its derivative takes for one row of sums. A softmax
  /// needs only its outputs.
  Index slope_rows(Index width) const {
    if (form == Form::custom_layer) return width;
    return is_linear() || form == Form::softmax ? 0 : 1;
  }
};

const ActivationRule& rule_of(const Activation& activation);

}  // namespace hf
