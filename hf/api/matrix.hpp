#pragma once

#include <initializer_list>
#include <vector>

#include "hf/api/view.hpp"

namespace hf {

/// A row-major matrix of doubles on the host: what the library returns when it owns the result.
class Matrix {
 public:
  Matrix() = default;
  /// All zeros.
  Matrix(Index rows, Index cols);
  Matrix(std::initializer_list<std::initializer_list<double>> rows);

  Index rows() const { return rows_; }
  Index cols() const { return cols_; }
  double* data() { return values_.data(); }
  const double* data() const { return values_.data(); }
  double& operator()(Index row, Index col) { return data()[row * cols_ + col]; }
  double operator()(Index row, Index col) const { return data()[row * cols_ + col]; }

  /// The elements, row after row.
  double* begin() { return data(); }
  double* end() { return data() + values_.size(); }
  const double* begin() const { return data(); }
  const double* end() const { return data() + values_.size(); }

  operator View() { return {data(), rows_, cols_}; }
  operator ConstView() const { return {data(), rows_, cols_}; }

  bool operator==(const Matrix&) const = default;

 private:
  Index rows_ = 0;
  Index cols_ = 0;
  std::vector<double> values_;
};

}  // namespace hf
