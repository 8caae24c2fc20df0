#include "cli/commands.hpp"
#include "cli/signals.hpp"

namespace hf::cli {
namespace {

constexpr std::string_view overview = R"(hfopt trains neural networks by Hessian-free optimization.

Usage:
  hfopt train DATA [options]          fit a model to a table
  hfopt solve FILE.toml [options]     solve differential equations
  hfopt predict MODEL DATA [options]  write predictions as CSV
  hfopt eval MODEL DATA [options]     print a model's metrics on a table
  hfopt export MODEL --c [options]    write a model as C, to call from your own program
  hfopt info [MODEL]                  describe the build and its devices, or a model
  hfopt --version                     print the version

Examples:
  # Learn to predict the column price from all the others, and save the model.
  hfopt train houses.csv --target price --out houses.safetensors

  # Score the model on rows that it was not trained on.
  hfopt eval houses.safetensors held-out.csv

  # Save its predictions for new rows.
  hfopt predict houses.safetensors new.csv > prices.csv

'hfopt COMMAND --help' explains a command's options, and has more examples.
)";

int dispatch(const Arguments& arguments, Ranks& ranks) {
  if (arguments.empty()) {
    fmt::print(stderr, "{}", overview);
    return 2;
  }
  explain_lost_pages();
  const std::string& command = arguments.front();
  const Arguments rest(arguments.begin() + 1, arguments.end());
  if (command == "train") return train_command(rest, ranks.join());
  if (command == "solve") return solve_command(rest, ranks.join());
  if (command == "predict") return predict_command(rest);
  if (command == "eval") return eval_command(rest);
  if (command == "export") return export_command(rest);
  if (command == "info") return info_command(rest);
  if (command == "--version") {
    fmt::print("hfopt {}\n", version());
  } else if (command == "--help" || command == "-h" || command == "help") {
    fmt::print("{}", overview);
  } else {
    throw InputError(fmt::format(
        "there is no command '{}'; choose from: train, solve, predict, eval, export, info", command));
  }
  return 0;
}

}  // namespace
}  // namespace hf::cli

int main(int argc, char** argv) { return hf::cli::run_program("hfopt", argc, argv, hf::cli::dispatch); }
