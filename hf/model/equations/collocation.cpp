// A solve's first net as a least-squares problem, by which its derivatives can be checked.

#include "hf/core/backend/backend_access.hpp"
#include "hf/core/backend/transfer.hpp"
#include "hf/core/base/require.hpp"
#include "hf/equation/attempt.hpp"
#include "hf/model/equations/solution.hpp"

namespace hf {
namespace {

class FirstNet : Immovable {
 public:
  FirstNet(const BackendHandle& backend, const Equations& equations, const SolveOptions& options)
      : handle_(backend),
        backend_(BackendAccess::backend(backend)),
        system_(equations),
        first_(Attempts(backend, system_, options).begin(0, 0, 0)),
        places_(places_of_parameters(first_.net)),
        batch_(backend_, first_.net, programs_of(system_, first_.net), counts_of(first_.points)),
        sweeps_(backend_, first_.net, batch_, JetSweeps::Slopes::by_parameters),
        parameters_(backend_, DType::f64, 1, first_.net.size()),
        vector_(Buffer::like(backend_, parameters_)),
        column_(Buffer::like(backend_, sweeps_.residuals())) {
    batch_.load(first_.net, first_.points);
    for (Index k = 0; k < std::ssize(system_.unknowns); ++k)
      places_.emplace_back(first_.net.first_unknown() + k);
  }

  Model model() const { return model_of(handle_, system_, first_.net); }
  Index residual_count() const { return column_.rows; }

  std::vector<double> start() const {
    std::vector<double> flat(places_.size());
    to_flat(first_.net.parameters.data(), flat);
    return flat;
  }

  void residuals(std::span<const double> x, std::span<double> result) {
    move_to(x);
    std::ranges::copy(to_matrix(backend_, sweeps_.residuals()), result.begin());
  }

  void tangent(std::span<const double> x, std::span<const double> vector, std::span<double> result) {
    move_to(x);
    store(vector, vector_);
    sweeps_.tangent(vector_, column_);
    std::ranges::copy(to_matrix(backend_, column_), result.begin());
  }

  void adjoint(std::span<const double> x, std::span<const double> column, std::span<double> result) {
    require(std::ssize(column) == column_.rows, "the problem has {} residuals, not {}", column_.rows,
            column.size());
    move_to(x);
    copy_in(backend_, {column.data(), std::ssize(column), 1}, column_);
    sweeps_.adjoint(column_, vector_);
    to_flat(to_matrix(backend_, vector_).data(), result);
  }

 private:
  void move_to(std::span<const double> x) {
    store(x, parameters_);
    sweeps_.forward(parameters_);
  }

  void store(std::span<const double> flat, const Tensor& stored) const {
    require(flat.size() == places_.size(), "the problem has {} parameters, not {}", places_.size(),
            flat.size());
    Matrix row(1, stored.cols);
    for (std::size_t k = 0; const std::optional<Index>& place : places_) {
      if (place) row(0, *place) = flat[k];
      ++k;
    }
    copy_in(backend_, row, stored);
  }

  void to_flat(const double* stored, std::span<double> flat) const {
    std::ranges::transform(places_, flat.begin(),
                           [&](const std::optional<Index>& place) { return place ? stored[*place] : 0; });
  }

  BackendHandle handle_;
  Backend& backend_;
  System system_;
  Attempt first_;
  std::vector<std::optional<Index>> places_;
  PointBatch batch_;
  JetSweeps sweeps_;
  Buffer parameters_, vector_, column_;
};

}  // namespace

Collocation collocate(const BackendHandle& backend, const Equations& equations, const SolveOptions& options) {
  const auto net = std::make_shared<FirstNet>(backend, equations, options);
  return {net->model(),
          {.residual_count = net->residual_count(),
           .residuals = std::bind_front(&FirstNet::residuals, net),
           .jacobian_product = std::bind_front(&FirstNet::tangent, net),
           .transposed_product = std::bind_front(&FirstNet::adjoint, net)},
          net->start()};
}

DerivativeCheck check_derivatives(const BackendHandle& backend, const Equations& equations,
                                  const SolveOptions& options) {
  const Collocation first = collocate(backend, equations, options);
  return check_derivatives(first.problem, first.parameters);
}

}  // namespace hf
