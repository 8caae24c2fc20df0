#include "cli/solver_flags.hpp"

namespace hf::cli {
namespace {

void add_cg_flags(Flags& flags, CgOptions& cg) {
  flags.value("cg-steps", "N", cg.max_steps,
              "The most CG steps in one update. Default: 10 with the kronecker preconditioner, 30 with "
              "low-rank or cholesky, and otherwise 250.");
  flags.value(
      "cg-gain", "X", cg.gain_tolerance,
      "Stop CG after a step that lowers the predicted loss by less than X times the mean of its steps so "
      "far. 0 turns this test off. Default: 0.2 with the low-rank preconditioner, 0.1 with cholesky, "
      "and otherwise 0.");
  flags.value("cg-progress", "X", cg.progress_tolerance,
              "Stop CG once its recent steps have each lowered the predicted loss by less than X times the "
              "total so far. 0 turns this test off. Default: {}.");
  flags.value("cg-residual", "X", cg.residual_tolerance,
              "Stop CG once the norm of its residual is X times that of the gradient. With 0, only rounding "
              "limits it. Default: {}.");
  flags.value("warm-start", "X", cg.warm_start,
              "Start CG from X times its solution in the previous update. Default: 0.8 with the kronecker "
              "preconditioner, 0 with low-rank, and otherwise 0.95.");
  flags.choice("backtracking", cg.backtracking, {{"on", true}, {"off", false}},
               "With on, an update steps to an earlier CG iterate if that has a lower loss than the last "
               "one. Default: off with the kronecker and low-rank preconditioners, and otherwise on.");
}

void add_first_order_flags(Flags& flags, FirstOrderOptions& options) {
  flags.section("Adam and SGD");
  flags.value("learning-rate", "X", options.learning_rate,
              "The learning rate at the start. It falls in a straight line to 0 at the last update. Default: "
              "0.003 for Adam, and 0.03 for SGD.");
  flags.value("momentum", "X", options.momentum,
              "The share of the running average of gradients that each step keeps. Default: {}.");
  flags.value("minibatch", "N", options.batch,
              "The number of cases in each step. One update of Adam or SGD takes as many steps as make one "
              "pass over the data. Default: {}.");
  flags.value("pretrain", "N", options.pretraining,
              "Begin a Hessian-free run with N updates of Adam, which count toward --updates. Default: {}.");
}

}  // namespace

void add_solver_flags(Flags& flags, TrainOptions& training) {
  flags.section("Solver");
  flags.choice("method", training.method,
               {{"hf", Method::hessian_free},
                {"classic", Method::classic},
                {"adam", Method::adam},
                {"sgd", Method::sgd}},
               "The optimizer. hf is Hessian-free optimization, in which each update solves a damped "
               "Gauss-Newton system by conjugate gradients (CG). classic is the same with the settings of "
               "Martens (2010), including the CG defaults of the diagonal preconditioner. adam and sgd use "
               "only the gradient. Default: hf.");
  flags.choice("preconditioner", training.preconditioner,
               {{"auto", Preconditioner::automatic},
                {"none", Preconditioner::none},
                {"diagonal", Preconditioner::diagonal},
                {"kronecker", Preconditioner::kronecker},
                {"low-rank", Preconditioner::low_rank},
                {"cholesky", Preconditioner::cholesky}},
               "The approximation of the curvature that speeds up CG. Default: auto, which chooses kronecker "
               "or low-rank from the sizes of the problem, or diagonal for --method classic. cholesky is for "
               "nets of up to 4096 parameters.");
  flags.value("gradient-batch", "N", training.gradient_batch,
              "The number of cases on which each update computes its gradient. A case is a row, or for a "
              "recurrent net a window. Default: all cases, but a large table begins with a sample.");
  flags.value("curvature-batch", "N", training.curvature_batch,
              "The number of the gradient's cases on which each update computes the curvature. Default: a "
              "quarter of them but at least 4096 (fewer for windows), doubled whenever that proves too few.");
  flags.value("preconditioner-batch", "N", training.preconditioner_batch,
              "The number of cases that the kronecker, low-rank and cholesky preconditioners sample. "
              "Default: chosen from the sizes of the problem, and raised as a precise fit needs more.");
  flags.value("chunk-size", "N", training.chunk_size,
              "The number of cases that go through the net at once. It affects only memory, speed and "
              "rounding. Default: chosen from the net's size and --memory.");
  flags.value("damping", "X", training.damping.initial,
              "The damping of the first update. More damping gives shorter, safer steps, and training "
              "adjusts it as it goes. Default: a tenth of the curvature along the first gradient.");
  flags.value("min-damping", "X", training.damping.minimum,
              "Never let the damping fall below X. Default: so low that only rounding limits it.");
  flags.value("max-damping", "X", training.damping.maximum,
              "Never let the damping rise above X. Default: so high that only rounding limits it.");
  add_cg_flags(flags, training.cg);
  add_first_order_flags(flags, training.first_order);
}

}  // namespace hf::cli
