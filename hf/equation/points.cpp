#include "hf/equation/points.hpp"

#include <algorithm>
#include <numbers>
#include <numeric>

#include <fmt/format.h>

#include "hf/core/base/require.hpp"
#include "hf/core/base/text.hpp"

namespace hf {
namespace {

Matrix chosen_rows(const Matrix& all, std::span<const Index> rows) {
  Matrix chosen(std::ssize(rows), all.cols());
  for (Index k = 0; const Index row : rows)
    std::copy_n(all.data() + row * all.cols(), all.cols(), &chosen(k++, 0));
  return chosen;
}

/// A tenth of the rows is held out, by steps of the golden ratio, which no grid keeps time with. Conditions
/// on one table hold out the same points.
std::vector<Index> rows_in_table(const Requirement& condition, RowChoice wanted) {
  std::vector<Index> rows = Interval{0, condition.table.rows()}.numbers();
  if (wanted != RowChoice::all && holds_rows_out(condition))
    std::erase_if(rows, [&](Index row) {
      return (std::fmod(static_cast<double>(row + 1) * std::numbers::phi, 1) < 0.1) !=
             (wanted == RowChoice::held_out);
    });
  return rows;
}

/// The points shift + k * steps, modulo 1, lie evenly in any dimension if the steps are the roots of the
/// primes (Richtmyer, "The evaluation of definite integrals, and a quasi-Monte-Carlo method", 1951).
std::vector<double> roots_of_primes(Index count) {
  std::vector<Index> primes;
  std::vector<double> roots;
  for (Index next = 2; std::ssize(primes) < count; ++next) {
    if (std::ranges::any_of(primes, [&](Index prime) { return next % prime == 0; })) continue;
    roots.push_back(std::sqrt(primes.emplace_back(next)));
  }
  return roots;
}

/// Before the condition's region has been asked. The faces take turns.
Matrix spread_over_box(const System& system, const Requirement& condition, Index count, Random& random) {
  const Index faces = std::max<Index>(std::ssize(condition.faces), 1), dimensions = system.dimensions();
  const Index first_face = random.below(faces);
  const std::vector<double> steps = roots_of_primes(dimensions);
  Matrix shifts(std::min(faces, count), dimensions), points(count, dimensions);
  for (double& shift : shifts) shift = random.uniform();
  for (Index row = 0; row < count; ++row) {
    const Index turn = row / faces;
    for (Index k = 0; k < dimensions; ++k) {
      const double place = shifts(row % faces, k) + static_cast<double>(turn) * steps[k];
      points(row, k) =
          system.sides[k].centre + system.sides[k].half_width * (2 * (place - std::floor(place)) - 1);
    }
    if (condition.faces.empty()) continue;
    const Face& face = condition.faces[(first_face + row) % faces];
    points(row, face.variable) = face.value;
  }
  return points;
}

std::vector<Index> rows_in_region(const System& system, const Requirement& condition, const Matrix& points) {
  const Matrix counts = system.expressions.evaluate({&condition.region, 1}, points);
  std::vector<Index> rows = Interval{0, points.rows()}.numbers();
  std::erase_if(rows, [&](Index row) { return !(counts(row, 0) > 0); });
  return rows;
}

}  // namespace

bool holds_rows_out(const Requirement& condition) {
  constexpr Index fewest_rows = 50;
  return condition.table.rows() >= fewest_rows;
}

bool is_continuous(const System& system, const Requirement& condition) {
  return !condition.has_table() && (condition.faces.empty() || system.dimensions() > 1);
}

// If the inside has n points in d dimensions, a face with the same spacing has n^(1 - 1/d). Errors on a face
// spread through the domain, so it gets a closer one.
std::vector<Index> share_points(const System& system, Index total, RowChoice rows) {
  const auto dimensions = static_cast<double>(system.dimensions());
  const double of_face = 2 * std::pow(static_cast<double>(total), -1 / dimensions);
  const auto share_of = [&](const Requirement& condition) {
    if (!is_continuous(system, condition)) return 0.0;
    return condition.faces.empty() ? 1 : std::min(of_face * static_cast<double>(condition.faces.size()), 0.5);
  };
  double all_shares = 0;
  for (const Requirement& condition : system.conditions) all_shares += share_of(condition);
  std::vector<Index> counts;
  for (const Requirement& condition : system.conditions) {
    const double share = share_of(condition);
    counts.push_back(condition.has_table() ? std::min(std::ssize(rows_in_table(condition, rows)), 4 * total)
                     : share == 0
                         ? std::ssize(condition.faces)
                         : static_cast<Index>(std::ceil(static_cast<double>(total) * share / all_shares)));
  }
  return counts;
}

Matrix draw_points(const System& system, Index number, Index count, RowChoice rows, Random& random) {
  constexpr Index most_coordinates = Index{1} << 22;
  const Requirement& condition = system.conditions[number];
  if (condition.has_table()) {
    const std::vector<Index> allowed = rows_in_table(condition, rows);
    std::vector<Index> chosen = random.choose(std::min(count, std::ssize(allowed)), std::ssize(allowed));
    for (Index& row : chosen) row = allowed[row];
    return chosen_rows(condition.table, chosen);
  }
  for (Index tries = count;; tries *= 2) {
    const Matrix points = spread_over_box(system, condition, tries, random);
    std::vector<Index> kept = rows_in_region(system, condition, points);
    if (std::ssize(kept) < count && tries * points.cols() < most_coordinates) continue;
    require(!kept.empty(), "condition {}: none of {} random points lies in its place, which is {}",
            number + 1, tries, condition.place);
    for (std::size_t k = 0; std::ssize(kept) < count; ++k) kept.push_back(Index{kept[k]});
    return chosen_rows(points, std::span(kept).first(count));
  }
}

std::vector<Matrix> draw_points(const System& system, const std::vector<Index>& counts, RowChoice rows,
                                Random& random) {
  std::vector<Matrix> all;
  all.reserve(counts.size());
  for (const Index count : counts) all.push_back(draw_points(system, std::ssize(all), count, rows, random));
  return all;
}

Matrix jittered(const System& system, const Requirement& condition, Matrix points, Index count,
                Random& random) {
  const Index free = system.dimensions() - (condition.faces.empty() ? 0 : 1);
  const double spacing = 2 * std::pow(static_cast<double>(count), -1 / static_cast<double>(free));
  Matrix moved = points;
  for (Index row = 0; row < points.rows(); ++row) {
    const double reach = spacing * std::pow(0.05, random.uniform());
    for (int k = 0; k < points.cols(); ++k) {
      const auto [centre, half_width, is_periodic] = system.sides[k];
      const auto is_here = [&](const Face& face) {
        return face.variable == k && face.value == points(row, k);
      };
      const double next = points(row, k) + reach * half_width * random.normal();
      if (std::ranges::none_of(condition.faces, is_here) && std::abs(next - centre) < half_width)
        moved(row, k) = next;
    }
  }
  for (const Index row : rows_in_region(system, condition, moved))
    std::copy_n(&moved(row, 0), moved.cols(), &points(row, 0));
  return points;
}

// The rows with the smallest keys E / weight, for exponential random numbers E, are a weighted draw without
// replacement (Efraimidis and Spirakis, "Weighted random sampling with a reservoir", 2006).
Matrix draw_by_residual(const Matrix& points, const std::vector<double>& residuals, Index count,
                        Random& random) {
  std::vector<double> keys;
  keys.reserve(residuals.size());
  for (const double residual : residuals)
    keys.push_back(std::isnormal(residual) ? -std::log1p(-random.uniform()) / residual / residual : INFINITY);
  std::vector<Index> rows = Interval{0, points.rows()}.numbers();
  std::ranges::stable_sort(rows, {}, [&](Index row) { return keys[row]; });
  return chosen_rows(points, std::span(rows).first(count));
}

void require_finite_terms(const System& system, const std::vector<Matrix>& points) {
  for (std::size_t k = 0; k < points.size(); ++k) {
    std::vector<Expression> known = system.expressions.parts_of({&system.conditions[k].residual, 1}, true);
    std::erase_if(known, [&](Expression part) { return !system.expressions[part].is_known; });
    const Matrix values = system.expressions.evaluate(known, points[k]);
    const double* fault = std::ranges::find_if(values, [](double value) { return !std::isfinite(value); });
    if (fault == values.end()) continue;
    std::vector<std::string> place;
    place.reserve(system.names.variables.size());
    for (const std::string& variable : system.names.variables)
      place.push_back(fmt::format("{} = {:g}", variable,
                                  points[k]((fault - values.begin()) / values.cols(), std::ssize(place))));
    reject("condition {}: a term of '{}' is {} at {}", k + 1, excerpt(system.conditions[k].equation),
           std::isnan(*fault) ? "no number" : "infinite", short_list(place));
  }
}

std::vector<Index> counts_of(const std::vector<Matrix>& points) {
  std::vector<Index> counts(points.size());
  std::ranges::transform(points, counts.begin(), &Matrix::rows);
  return counts;
}

Matrix rows_of(const Matrix& all, Interval rows) { return chosen_rows(all, rows.numbers()); }

Matrix stacked(const Matrix& top, const Matrix& bottom) {
  Matrix both(top.rows() + bottom.rows(), top.cols());
  std::ranges::copy(bottom, std::ranges::copy(top, both.begin()).out);
  return both;
}

}  // namespace hf
