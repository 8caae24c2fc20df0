#include "cpu/routines.hpp"
#include "cpu/vector.hpp"

namespace hf::cpu {
namespace {

/// The sum of term(a, b) over all elements, with `absent` for each b if that operand is left out.
template <class Term>
double sum_pairs(const Threads& threads, const Tensor& a, const Tensor& b, double absent, Term term) {
  double total = 0;
  with_real(a.dtype, [&]<class T>() {
    total = threads.sum_segments<1>(a, [&](Segment at) {
      const T* x = at.of<T>(a);
      if (!b) return std::array{sum(at.size, [=](Index j) { return term(x[j], absent); })};
      return std::array{sum(at.size, [=, y = at.of<T>(b)](Index j) { return term(x[j], y[j]); })};
    })[0];
  });
  return total;
}

/// Adds some rows of `in` to `totals`. Short runs are summed in T, which is fast, and the runs in double.
template <class T>
void add_rows(const Tensor& in, Range rows, double* totals) {
  constexpr Index run_length = 32;
  for (Index first = rows.first; first < rows.last; first += run_length) {
    for_strips<T>({first, 0, in.cols}, [&](Segment at) {
      Strip<T> run(at.size, [row = at.of<T>(in)](Index j) { return row[j]; });
      for (++at.row; at.row < std::min(first + run_length, rows.last); ++at.row) {
        const T* row = at.of<T>(in);
#pragma omp simd
        for (Index j = 0; j < at.size; ++j) run[j] += row[j];
      }
      for (Index j = 0; j < at.size; ++j) totals[at.col + j] += run[j];
    });
  }
}

}  // namespace

void run(const Threads& threads, const op::ColumnSum& op) {
  const Index cols = op.in.cols;
  const int parts = threads.parts_for(op.in.rows, cols);
  std::vector<double> totals(parts * cols);
  with_real(op.in.dtype, [&]<class T>() {
    threads.split(parts, op.in.rows,
                  [&](int part, Range rows) { add_rows<T>(op.in, rows, totals.data() + part * cols); });
    for (Index j = cols; j < parts * cols; ++j) totals[j % cols] += totals[j];
    store<T>(op.out, {0, 0, cols}, [&](Index j) { return static_cast<T>(op.factor * totals[j]); });
  });
}

void run(const Threads& threads, const op::Dot& op) {
  store_one(op.out, 0, 0, sum_pairs(threads, op.a, op.b, 1, [](double a, double b) { return a * b; }));
}

void run(const Threads& threads, const op::Distance& op) {
  const double squares =
      sum_pairs(threads, op.a, op.b, 0, [](double a, double b) { return (a - b) * (a - b); });
  store_one(op.out, 0, 0, std::sqrt(squares));
}

}  // namespace hf::cpu
