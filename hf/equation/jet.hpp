#pragma once

#include <set>

#include "hf/core/ops/jet_ops.hpp"
#include "hf/equation/expression.hpp"

namespace hf {

/// The rows of a point's jet, and the tables by which operations combine them (Griewank and Walther,
/// "Evaluating derivatives", 2008, chapter 13). A Laplacian is one row beside the first derivatives, as in Li
/// et al., "Forward Laplacian", 2023.
class Jet {
 public:
  /// It has those rows, and the lower derivatives that they need.
  explicit Jet(const std::set<Partial>& wanted = {});

  /// The value is the first.
  const std::vector<Partial>& rows() const { return rows_; }
  Index size() const { return std::ssize(rows_); }
  int row_of(const Partial& partial) const;

  std::vector<op::ChainTerm> chain_rule() const;
  /// If transposed, they map the derivatives by a b to those by b.
  std::vector<op::ProductTerm> product_rule(bool transposed) const;

 private:
  std::vector<Partial> rows_;
};

}  // namespace hf
