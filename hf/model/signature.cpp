#include "hf/model/signature.hpp"

#include <numeric>
#include <set>

#include <fmt/core.h>

#include "hf/table/table_data.hpp"

namespace hf {

// A softmax has an output for each class. A logistic output is the chance of the second of two classes.
std::vector<ModelOutput> model_outputs(const Preprocessing& preprocessing, const Loss& loss) {
  std::vector<ModelOutput> outputs;
  for (Index k = 0; const Variable& target : preprocessing.answers()) {
    if (target.classes.empty()) {
      outputs.push_back({target.name, k, target.mean, target.scale});
    } else if (loss == softmax_loss()) {
      for (Index position = 0; position < std::ssize(target.classes); ++position)
        outputs.push_back({probability_name(target, position), position});
    } else {
      outputs.push_back({probability_name(target, 0), k, 1, -1});
      outputs.push_back({probability_name(target, 1), k});
    }
    ++k;
  }
  return outputs;
}

std::string probability_name(const Variable& target, Index position) {
  return fmt::format("p({}={})", target.name, target.classes[position]);
}

std::vector<double> category_codes(const Variable& input) {
  std::vector<double> codes;
  for (const std::string& label : input.classes) {
    if (const double number = parse_cell(label).value_or(NAN); std::isfinite(number)) codes.push_back(number);
  }
  if (std::set(codes.begin(), codes.end()).size() == input.classes.size()) return codes;
  codes.resize(input.classes.size());
  std::iota(codes.begin(), codes.end(), 0);
  return codes;
}

std::vector<ModelInput> Model::inputs() const {
  std::vector<ModelInput> all;
  for (const Variable& variable : preprocessing_->inputs) {
    ModelInput& input = all.emplace_back(ModelInput{variable.name});
    for (std::size_t k = 0; const double code : category_codes(variable))
      input.categories.push_back({variable.classes[k++], code});
  }
  return all;
}

std::vector<std::string> Model::outputs() const {
  std::vector<std::string> names;
  std::ranges::transform(model_outputs(ModelAccess::preprocessing(*this), network_.architecture().loss),
                         std::back_inserter(names), &ModelOutput::name);
  return names;
}

}  // namespace hf
