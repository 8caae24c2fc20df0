#pragma once

// A straight-line program on short vectors, which all lie in one array. An exported model is such a program.
// Its few kinds of operation are all that c_runtime.hpp must know how to compute and to differentiate.

#include <span>
#include <string>
#include <vector>

#include "hf/api/types.hpp"

namespace hf {

class VectorProgram;

/// Adjacent places in a program's array. Arithmetic on them appends to that program.
struct Slots {
  VectorProgram* program = nullptr;
  Index first = 0, size = 0;

  Slots part(Index from, Index count) const { return {program, first + from, count}; }
  Slots operator[](Index position) const { return part(position, 1); }
};

class VectorProgram {
 public:
  /// As struct hfopt_operation in c_runtime.hpp.
  struct Operation {
    std::string kind;
    Index result = 0, size = 0, a = 0, b = 0, constants = 0;
  };

  /// Places that no operation has written yet, such as those of the program's arguments.
  Slots reserve(Index size);
  /// Returns the position of the first among the program's constants.
  Index keep(std::span<const double> numbers);

  Slots constant(const std::vector<double>& numbers);
  /// weights x + bias, where the weights are given row by row.
  Slots affine(std::span<const double> weights, Slots x, std::span<const double> bias);
  /// "add", "subtract" or "multiply", element by element.
  Slots combine(const std::string& kind, Slots a, Slots b);
  /// The runtime's function of that name, with any constants that it takes.
  Slots apply(const std::string& function, Slots x, const std::vector<double>& constants = {});
  /// The parts side by side. It copies them only if they do not lie so already.
  Slots join(const std::vector<Slots>& parts);

  const std::vector<Operation>& operations() const { return operations_; }
  const std::vector<double>& constants() const { return constants_; }
  /// Of the array.
  Index size() const { return size_; }

 private:
  Slots append(const std::string& kind, Index size, Index a, Index b, Index constants);

  std::vector<Operation> operations_;
  std::vector<double> constants_;
  Index size_ = 0;
};

inline Slots operator+(Slots a, Slots b) { return a.program->combine("add", a, b); }
inline Slots operator-(Slots a, Slots b) { return a.program->combine("subtract", a, b); }
inline Slots operator*(Slots a, Slots b) { return a.program->combine("multiply", a, b); }

}  // namespace hf
