#pragma once

// What the sweeps share in order to run a user's function, row by row, on the host.

#include <algorithm>
#include <span>

#include "hf/core/backend/transfer.hpp"
#include "hf/core/base/require.hpp"
#include "hf/net/sweep/trace.hpp"

namespace hf {

inline std::span<double> row_of(Matrix& matrix, Index row) {
  return {matrix.data() + row * matrix.cols(), static_cast<std::size_t>(matrix.cols())};
}

inline std::span<const double> row_of(const Matrix& matrix, Index row) {
  return {matrix.data() + row * matrix.cols(), static_cast<std::size_t>(matrix.cols())};
}

/// Blocks of rows that need little memory on the host.
inline std::vector<Interval> host_blocks(Index rows, Index numbers_in_row) {
  return cut({0, rows}, std::max<Index>((1 << 18) / std::max<Index>(numbers_in_row, 1), 1));
}

/// One block of a tensor on the host. A tensor that is left out gives an empty matrix.
inline Matrix read_block(Backend& backend, const Tensor& tensor, Interval block) {
  return tensor ? to_matrix(backend, tensor.slice_rows(block.first, block.count)) : Matrix(block.count, 0);
}

/// The reverse, for a tensor with `values.rows() / block.count` rows for each of the block's.
inline void write_block(Backend& backend, const Matrix& values, const Tensor& tensor, Interval block) {
  if (tensor)
    copy_in(backend, values, tensor.slice_rows(block.first * (values.rows() / block.count), values.rows()));
}

/// The matrices that a user's function writes for a block's rows, on top of one another.
class MatrixStack {
 public:
  /// `what` names one matrix in a message.
  MatrixStack(Index count, Index rows, Index cols, std::string what)
      : all_(count * rows, cols), one_(rows, cols), rows_(rows), what_(std::move(what)) {}

  /// Zeros, for the function to write to.
  Matrix& blank() {
    std::ranges::fill(one_, 0);
    return one_;
  }

  /// What the function left. It may have assigned a whole matrix, so that one's shape is checked.
  Matrix& written() {
    require(one_.rows() == rows_ && one_.cols() == all_.cols(), "{} must be {} x {}, not {} x {}", what_,
            rows_, all_.cols(), one_.rows(), one_.cols());
    return one_;
  }

  void keep_as(Index position) { std::ranges::copy(written(), &all_(position * rows_, 0)); }
  const Matrix& all() const { return all_; }

 private:
  Matrix all_, one_;
  Index rows_;
  std::string what_;
};

}  // namespace hf
