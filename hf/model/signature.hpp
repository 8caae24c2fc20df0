#pragma once

// A model as a function from numbers to numbers, which is how its Jacobian and its exports see it.

#include "hf/model/preprocessing.hpp"

namespace hf {

/// One number that a model gives: offset + factor * one of its net's predictions.
struct ModelOutput {
  std::string name;
  Index source = 0;
  double offset = 0, factor = 1;
};

/// As Model::outputs lists them.
std::vector<ModelOutput> model_outputs(const Preprocessing& preprocessing, const Loss& loss);

std::string probability_name(const Variable& target, Index position);

/// The number that stands for each of an input's categories, as in ModelInput.
std::vector<double> category_codes(const Variable& input);

}  // namespace hf
