#include "cli/solver_flags.hpp"

namespace hf::cli {
namespace {

void add_cg_flags(Flags& flags, CgOptions& cg) {
  flags.value("cg-steps", "N", cg.max_steps, "the most CG steps in an update (by preconditioner)");
  flags.value("cg-gain", "X", cg.gain_tolerance,
              "stop CG at a step with this share of the mean gain (by preconditioner)");
  flags.value("cg-progress", "X", cg.progress_tolerance, "stop CG at this relative gain a step ({})");
  flags.value("cg-residual", "X", cg.residual_tolerance, "stop CG at this relative residual ({})");
  flags.value("warm-start", "X", cg.warm_start,
              "start CG from this times its last result (by preconditioner)");
  flags.choice("backtracking", cg.backtracking, {{"on", true}, {"off", false}},
               "step to the best of CG's iterates, or to its last (by preconditioner)");
}

void add_first_order_flags(Flags& flags, FirstOrderOptions& options) {
  flags.section("Adam and SGD");
  flags.value("learning-rate", "X", options.learning_rate,
              "it falls to 0 by the last update (0.003; sgd: 0.03)");
  flags.value("momentum", "X", options.momentum, "the weight on past gradients ({})");
  flags.value("minibatch", "N", options.batch, "rows, or windows, for each step ({})");
  flags.value("pretrain", "N", options.pretraining, "begin a Hessian-free run with N updates of Adam ({})");
}

}  // namespace

void add_solver_flags(Flags& flags, TrainOptions& training) {
  flags.section("Solver");
  flags.choice("method", training.method,
               {{"hf", Method::hessian_free},
                {"classic", Method::classic},
                {"adam", Method::adam},
                {"sgd", Method::sgd}},
               "classic is the recipe of Martens 2010 (hf)");
  flags.choice("preconditioner", training.preconditioner,
               {{"auto", Preconditioner::automatic},
                {"none", Preconditioner::none},
                {"diagonal", Preconditioner::diagonal},
                {"kronecker", Preconditioner::kronecker},
                {"low-rank", Preconditioner::low_rank}},
               "for CG (auto)");
  flags.value("gradient-batch", "N", training.gradient_batch, "rows, or windows, for each gradient (all)");
  flags.value("curvature-batch", "N", training.curvature_batch,
              "rows, or windows, for the curvature (a quarter or more, as needed)");
  flags.value("preconditioner-batch", "N", training.preconditioner_batch,
              "rows, or windows, for the preconditioner (from the sizes)");
  flags.value("chunk-size", "N", training.chunk_size,
              "rows, or windows, that go through the net at once (from its size)");
  flags.value("damping", "X", training.damping.initial, "the first damping (from the curvature)");
  flags.value("min-damping", "X", training.damping.minimum, "the lowest damping (from the curvature)");
  flags.value("max-damping", "X", training.damping.maximum, "the highest damping (from the curvature)");
  add_cg_flags(flags, training.cg);
  add_first_order_flags(flags, training.first_order);
}

}  // namespace hf::cli
