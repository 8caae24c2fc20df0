#include "hf/io/export/vector_program.hpp"

#include <utility>

namespace hf {

Slots VectorProgram::reserve(Index size) { return {this, std::exchange(size_, size_ + size), size}; }

Index VectorProgram::keep(std::span<const double> numbers) {
  constants_.insert(constants_.end(), numbers.begin(), numbers.end());
  return std::ssize(constants_) - std::ssize(numbers);
}

Slots VectorProgram::append(const std::string& kind, Index size, Index a, Index b, Index constants) {
  const Slots result = reserve(size);
  if (size > 0) operations_.push_back({kind, result.first, size, a, b, constants});
  return result;
}

Slots VectorProgram::constant(const std::vector<double>& numbers) {
  return append("constant", std::ssize(numbers), 0, 0, keep(numbers));
}

Slots VectorProgram::affine(std::span<const double> weights, Slots x, std::span<const double> bias) {
  const Index first = keep(bias);
  keep(weights);
  return append("affine", std::ssize(bias), x.first, x.size, first);
}

Slots VectorProgram::combine(const std::string& kind, Slots a, Slots b) {
  return append(kind, a.size, a.first, b.first, 0);
}

Slots VectorProgram::apply(const std::string& function, Slots x, const std::vector<double>& constants) {
  if (function == "linear") return x;
  return append(function, x.size, x.first, std::ssize(constants), keep(constants));
}

Slots VectorProgram::join(const std::vector<Slots>& parts) {
  std::vector<Slots> runs;
  for (const Slots& part : parts) {
    if (!runs.empty() && runs.back().first + runs.back().size == part.first) {
      runs.back().size += part.size;
    } else if (part.size > 0) {
      runs.push_back(part);
    }
  }
  if (runs.size() == 1) return runs.front();
  Slots all{this, size_, 0};
  for (const Slots& run : runs) all.size += append("linear", run.size, run.first, 0, 0).size;
  return all;
}

}  // namespace hf
