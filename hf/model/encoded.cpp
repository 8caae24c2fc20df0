#include "hf/model/encoded.hpp"

#include <algorithm>

#include "hf/net/has_target.hpp"

namespace hf {
namespace {

Matrix select_rows(const Matrix& all, const RowList& rows) {
  Matrix chosen(std::ssize(rows), all.cols());
  double* next = chosen.data();
  for (const Index row : rows) next = std::copy_n(all.data() + row * all.cols(), all.cols(), next);
  return chosen;
}

}  // namespace

Encoded Encoded::select(const RowList& rows) const {
  return {select_rows(inputs, rows), select_rows(targets, rows), select_rows(raw_targets, rows)};
}

RowList Encoded::rows_with_a_target() const {
  RowList rows;
  for (Index row = 0; row < targets.rows(); ++row) {
    if (has_target(targets, row)) rows.push_back(row);
  }
  return rows;
}

}  // namespace hf
