#include "hf/core/matrix.hpp"

#include "hf/core/require.hpp"
#include "hf/core/tensor.hpp"

namespace hf {

Matrix::Matrix(Index rows, Index cols)
    : rows_(rows), cols_(cols), values_(checked_bytes(rows, cols, DType::f64) / sizeof(double)) {}

Matrix::Matrix(std::initializer_list<std::initializer_list<double>> rows)
    : rows_(std::ssize(rows)), cols_(rows_ == 0 ? 0 : std::ssize(*rows.begin())) {
  for (const auto& row : rows) {
    require(std::ssize(row) == cols_, "a matrix has rows of {} and of {} elements", cols_, row.size());
    values_.insert(values_.end(), row);
  }
}

}  // namespace hf
