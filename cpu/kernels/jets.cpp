#include "cpu/routines.hpp"
#include "cpu/vector.hpp"
#include "hf/core/ops/higher_derivatives.hpp"

namespace hf::cpu {
namespace {

/// Calls `visit(term, whether it is not the first of its row)`.
template <class Term, class Visit>
void for_each_term(const Tensor& table, Visit visit) {
  const auto term = [&](Index k) { return reinterpret_cast<const Term*>(table.row<std::int32_t>(k)); };
  for (Index k = 0; k < table.rows; ++k) visit(*term(k), k > 0 && term(k - 1)->row == term(k)->row);
}

/// `at` lies in a jet's first row.
template <class T, ActivationKind kind>
[[gnu::flatten]] void activate_jet(const op::JetActivate& op, Segment at) {
  const auto row = [&](Index k) { return Segment{at.row + k, at.col, at.size}; };
  const Strip<T> sums = biased_strip<T>(op.sums, {}, at);
  std::array<Strip<T>, op::highest_jet_order + 2> f;
  // As in loss.cpp, the struct must be no local of the loop.
  const auto expand = [&](Index j) {
    const auto [f0, f1, f2, f3, f4, f5] = formula::derivatives_of<kind>(sums[j]);
    f[0][j] = f0, f[1][j] = f1, f[2][j] = f2, f[3][j] = f3, f[4][j] = f4, f[5][j] = f5;
  };
#pragma omp simd
  for (Index j = 0; j < sums.padded_size(); ++j) expand(j);

  for_each_term<op::ChainTerm>(op.terms, [&](const op::ChainTerm& term, bool adds) {
    Strip<T> product(at.size, [&](Index) { return static_cast<T>(term.coefficient); });
    for (int k = 0; k < term.order; ++k) {
      const T* factor = row(term.factors[k]).template of<T>(op.sums);
#pragma omp simd
      for (Index j = 0; j < at.size; ++j) product[j] *= factor[j];
    }
    store<T>({op.out, adds}, row(term.row), [&](Index j) { return f[term.order][j] * product[j]; });
    if (op.slopes)
      store<T>({op.slopes, adds}, row(term.row), [&](Index j) { return f[term.order + 1][j] * product[j]; });
  });
}

template <class T>
void multiply_jet(const op::JetMultiply& op, Index first_row) {
  for_each_term<op::ProductTerm>(op.terms, [&](const op::ProductTerm& term, bool adds) {
    store<T>({op.out, adds}, {first_row + term.row, 0, op.out.cols},
             [factor = static_cast<T>(term.coefficient), a = op.a.row<T>(first_row + term.row_of_a),
              b = op.b.row<T>(first_row + term.row_of_b)](Index j) { return factor * a[j] * b[j]; });
  });
}

}  // namespace

void run(const Threads& threads, const op::JetActivate& op) {
  with_real(op.out.dtype, [&]<class T>() {
    formula::with_smooth_kind(op.kind, [&]<ActivationKind kind>() {
      threads.for_rows(op.out.rows / op.jet_rows, op.out.cols * (transcendental_cost + 2 * op.terms.rows),
                       [&](Index point) {
                         for_strips<T>({point * op.jet_rows, 0, op.out.cols},
                                       [&](Segment at) { activate_jet<T, kind>(op, at); });
                       });
    });
  });
}

void run(const Threads& threads, const op::JetMultiply& op) {
  with_real(op.out.dtype, [&]<class T>() {
    threads.for_rows(op.out.rows / op.jet_rows, op.out.cols * op.terms.rows,
                     [&](Index point) { multiply_jet<T>(op, point * op.jet_rows); });
  });
}

void run(const Threads& threads, const op::RunTape& op) {
  with_real(op.jets.dtype, [&]<class T>() {
    threads.for_rows(op.residuals.rows, transcendental_cost * op.instructions.rows,
                     [machine = op.machine<T>()](Index point) { machine.run(point); });
  });
}

}  // namespace hf::cpu
