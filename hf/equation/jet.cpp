#include "hf/equation/jet.hpp"

#include <algorithm>

namespace hf {
namespace {

/// The variables at the positions whose bits are set.
Partial subset(const Partial& whole, unsigned bits) {
  Partial part;
  for (std::size_t k = 0; k < whole.variables.size(); ++k) {
    if ((bits >> k & 1) != 0) part.variables.push_back(whole.variables[k]);
  }
  return part;
}

unsigned all_bits(const Partial& partial) { return (1U << partial.variables.size()) - 1; }

/// Every way to split the positions from 0 to `count` into groups, each of which is a set of bits.
std::vector<std::vector<unsigned>> partitions(std::size_t count) {
  std::vector<std::vector<unsigned>> all{{}};
  for (std::size_t position = 0; position < count; ++position) {
    std::vector<std::vector<unsigned>> longer;
    for (const std::vector<unsigned>& groups : all) {
      for (std::size_t k = 0; k < groups.size(); ++k) longer.emplace_back(groups)[k] |= 1U << position;
      longer.emplace_back(groups).push_back(1U << position);
    }
    all = std::move(longer);
  }
  return all;
}

}  // namespace

Jet::Jet(const std::set<Partial>& wanted) {
  std::set<Partial> all = wanted;
  all.emplace();
  for (const Partial& partial : wanted) {
    for (const int variable : partial.variables) all.insert({{variable}});
    for (unsigned bits = 0; !partial.is_laplacian && bits < all_bits(partial); ++bits)
      all.insert(subset(partial, bits));
  }
  rows_.assign(all.begin(), all.end());
}

int Jet::row_of(const Partial& partial) const {
  return static_cast<int>(std::ranges::lower_bound(rows_, partial) - rows_.begin());
}

// Faa di Bruno's formula has a term for each partition of the variables, and equal terms are counted. The
// Laplacian of f(z) is f' times that of z, plus f'' times the squared norm of the gradient.
std::vector<op::ChainTerm> Jet::chain_rule() const {
  std::vector<op::ChainTerm> terms;
  for (int row = 0; row < size(); ++row) {
    const Partial& partial = rows_[row];
    if (partial.is_laplacian) {
      terms.push_back({row, 1, 1, {row}});
      for (const int variable : partial.variables)
        terms.push_back({row, 1, 2, {row_of({{variable}}), row_of({{variable}})}});
      continue;
    }
    std::map<std::multiset<int>, int> counts;
    for (const std::vector<unsigned>& groups : partitions(partial.variables.size())) {
      std::multiset<int> factors;
      for (const unsigned bits : groups) factors.insert(row_of(subset(partial, bits)));
      ++counts[factors];
    }
    for (const auto& [factors, count] : counts) {
      terms.push_back({row, count, static_cast<int>(factors.size()), {}});
      std::ranges::copy(factors, std::begin(terms.back().factors));
    }
  }
  return terms;
}

// Leibniz's rule has a term for each way to share the variables between the two factors.
std::vector<op::ProductTerm> Jet::product_rule(bool transposed) const {
  std::map<std::array<int, 3>, int> counts;
  for (int row = 0; row < size(); ++row) {
    const Partial& partial = rows_[row];
    const auto count = [&](const Partial& of_a, const Partial& of_b, int times) {
      counts[{transposed ? row_of(of_b) : row, row_of(of_a), transposed ? row : row_of(of_b)}] += times;
    };
    if (partial.is_laplacian) {
      count({}, partial, 1);
      count(partial, {}, 1);
      for (const int variable : partial.variables) count({{variable}}, {{variable}}, 2);
    } else {
      for (unsigned bits = 0; bits <= all_bits(partial); ++bits)
        count(subset(partial, bits), subset(partial, ~bits), 1);
    }
  }
  std::vector<op::ProductTerm> terms;
  terms.reserve(counts.size());
  for (const auto& [rows, count] : counts) terms.push_back({rows[0], count, rows[1], rows[2]});
  return terms;
}

}  // namespace hf
