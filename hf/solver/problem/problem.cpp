#include "hf/api/problem.hpp"

#include <cmath>

#include "hf/core/backend/backend_access.hpp"
#include "hf/core/backend/lowering.hpp"
#include "hf/core/backend/transfer.hpp"
#include "hf/core/base/require.hpp"
#include "hf/solver/problem/problem_objective.hpp"
#include "hf/solver/run/run.hpp"

namespace hf {
namespace {

/// Up to this many parameters, the whole matrix takes no more products than a CG solve may.
constexpr Index most_unit_products = 64;

Preconditioner preconditioner_for(const HostProblem& problem, Index size, Preconditioner wanted) {
  // At the first, a factorisation costs about as much as a few hundred products with a square Jacobian.
  constexpr Index usual_order = 2048, highest_order = 8192;
  const bool has_diagonal = problem.has_diagonal() || size <= most_unit_products;
  switch (wanted) {
    case Preconditioner::automatic:
      if (size <= (problem.jacobian_rows() > 0 ? usual_order : most_unit_products))
        return Preconditioner::cholesky;
      return has_diagonal ? Preconditioner::diagonal : Preconditioner::none;
    case Preconditioner::cholesky:
      require(size <= highest_order, "the cholesky preconditioner takes up to {} parameters, not {}",
              highest_order, size);
      return wanted;
    case Preconditioner::diagonal:
      require(has_diagonal, "the diagonal preconditioner needs the problem's curvature_diagonal");
      return wanted;
    case Preconditioner::none: return wanted;
    default:
      reject("the {} preconditioner is for nets; choose cholesky, diagonal or none", to_string(wanted));
  }
}

Summary minimize_on_host(const BackendHandle& handle, HostProblem&& problem, HostVector& parameters,
                         const TrainOptions& options) {
  validate(options);
  require(!options.resumes && !options.is_resumable,
          "only a net's training is resumable; call hf::minimize again from its parameters");
  Backend& backend = BackendAccess::backend(handle);
  const Index size = std::ssize(parameters);
  const auto uploaded = [&](const HostVector& values) {
    Buffer vector(backend, DType::f64, 1, size);
    copy_in(backend, as_row(ConstView(values)), vector);
    return vector;
  };
  const Buffer point = uploaded(parameters);
  const Buffer mask = options.frozen.empty() ? Buffer() : uploaded(free_parameters(options.frozen, size));
  ProblemObjective objective(backend, problem, size, options);
  TrainOptions reporting = options;
  reporting.callback = [&](const Update& update) {
    parameters.resize(size);
    copy_out(backend, point, as_row(View(parameters)));
    return options.callback ? options.callback(update) : Next::proceed;
  };
  return minimize(objective, {backend, point, mask}, reporting, Communicator::of({}));
}

}  // namespace

ProblemObjective::ProblemObjective(Backend& backend, HostProblem& problem, Index size,
                                   const TrainOptions& options)
    : backend_(backend),
      problem_(problem),
      squares_(dynamic_cast<HostLeastSquares*>(&problem)),
      preconditioner_(preconditioner_for(problem, size, options.preconditioner)),
      frozen_(options.frozen) {
  const auto buffer_if = [&](bool is_needed, Index rows, Index cols) {
    return is_needed ? Buffer(backend, DType::f64, rows, cols) : Buffer();
  };
  const Index rows = problem.jacobian_rows();
  jacobian_ = buffer_if(rows > 0, rows, size);
  changes_ = buffer_if(rows > 0, 1, rows);
  matrix_ = buffer_if(
      preconditioner_ == Preconditioner::cholesky || (rows == 0 && size <= most_unit_products), size, size);
  const bool has_diagonal = matrix_ || problem.has_diagonal(),
             is_scaled = options.damping.is_scaled.value_or(has_diagonal);
  require(has_diagonal || !is_scaled, "`damping.is_scaled` needs the problem's curvature_diagonal");
  diagonal_ = buffer_if(is_scaled || preconditioner_ == Preconditioner::diagonal, 1, size);
  if (is_scaled) scaling_.emplace(backend, size);
}

Linearization ProblemObjective::set_batch_sizes(BatchSizes /*sizes*/) {
  Linearization parts{.curvature = this, .matrix = matrix_, .diagonal = diagonal_};
  if (scaling_) {
    parts.metric = &*scaling_;
    parts.damping_diagonal = scaling_->diagonal();
  }
  if (squares_ != nullptr)
    parts.chord_gradient = [this](const Tensor& point, const Tensor& gradient) {
      const HostVector x = read(point);
      write(squares_->multiply(point_, squares_->residuals(x), true), gradient);
      return squares_->loss(x);
    };
  return parts;
}

HostVector ProblemObjective::read(const Tensor& vector) const {
  HostVector values(vector.cols);
  copy_out(backend_, vector, as_row(View(values)));
  return values;
}

void ProblemObjective::write(const HostVector& values, const Tensor& vector) const {
  copy_in(backend_, as_row(ConstView(values)), vector);
}

double ProblemObjective::gradient(const Tensor& parameters, const Tensor& gradient,
                                  const Tensor& /*squares*/) {
  const HostVector x = read(parameters);
  const double loss = problem_.loss(x);
  write(problem_.gradient(x), gradient);
  return loss;
}

void ProblemObjective::linearize(const Tensor& parameters) {
  point_ = read(parameters);
  if (jacobian_) copy_in(backend_, *problem_.jacobian(point_), jacobian_);
  if (jacobian_ && matrix_) backend_.run(sum_outer_products(jacobian_, jacobian_, 1, matrix_));
  HostVector diagonal = matrix_ && !jacobian_ ? form_matrix_from_products()
                        : diagonal_           ? problem_.diagonal(point_)
                                              : HostVector();
  for (double& entry : diagonal) entry = std::isfinite(entry) ? std::abs(entry) : 0;
  // The inverse of the whole matrix is not that of its free part.
  for (const auto [first, count] : frozen_) {
    if (!matrix_) break;
    backend_.run(op::Fill{matrix_.slice_rows(first, count), 0});
    backend_.run(op::Fill{matrix_.slice_cols(first, count), 0});
  }
  if (scaling_) scaling_->follow(diagonal);
  if (diagonal_) write(diagonal, diagonal_);
}

HostVector ProblemObjective::form_matrix_from_products() {
  const Index size = matrix_.cols;
  Matrix matrix(size, size);
  HostVector unit(size), diagonal(size);
  for (Index j = 0; j < size; ++j) {
    unit[j] = 1;
    const HostVector column = problem_.curvature_product(point_, unit);
    unit[j] = 0;
    diagonal[j] = column[j];
    for (Index i = 0; i < size; ++i) {
      matrix(i, j) += column[i] / 2;
      matrix(j, i) += column[i] / 2;
    }
  }
  copy_in(backend_, matrix, matrix_);
  return diagonal;
}

// J'(J v) loses fewer digits than a product with J'J, so CG mends the rounding of that one's factorisation.
void ProblemObjective::apply(const Tensor& vector, const Tensor& product) {
  if (jacobian_) {
    backend_.run(apply_weights(vector, jacobian_, changes_));
    backend_.run(op::MatMul{changes_, jacobian_, product});
  } else if (matrix_) {
    DenseOperator(backend_, matrix_).apply(vector, product);
  } else {
    write(problem_.curvature_product(point_, read(vector)), product);
  }
  if (scaling_) backend_.run(op::Multiply{vector, scaling_->diagonal(), op::add_to(product)});
}

Summary minimize(const BackendHandle& backend, const LeastSquares& problem, std::vector<double>& parameters,
                 const TrainOptions& options) {
  return minimize_on_host(backend, HostLeastSquares(problem, parameters), parameters, options);
}

Summary minimize(const BackendHandle& backend, const Problem& problem, std::vector<double>& parameters,
                 const TrainOptions& options) {
  return minimize_on_host(backend, HostFunctions(problem, parameters), parameters, options);
}

}  // namespace hf
