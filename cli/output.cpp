#include "cli/output.hpp"

#include <algorithm>
#include <span>

#include <fmt/format.h>
#include <nlohmann/json.hpp>

namespace hf::cli {
namespace {

using Json = nlohmann::ordered_json;

Json as_json(const Metrics& metrics) {
  Json json{{"loss", metrics.loss}};
  if (metrics.rmse) json["rmse"] = *metrics.rmse;
  if (metrics.accuracy) json["accuracy"] = *metrics.accuracy;
  return json;
}

Json targets_as_json(const Metrics& metrics) {
  const std::string score = metrics.accuracy ? "accuracy" : "rmse";
  Json list = Json::array();
  for (const TargetScore& target : metrics.targets)
    list.push_back({{"name", target.name},
                    {score, target.model},
                    {"trivial_" + score, target.trivial},
                    {"trivial_answer", target.trivial_answer}});
  return list;
}

std::string as_line(const Json& json) {
  return json.dump(-1, ' ', true, Json::error_handler_t::replace) + "\n";
}

/// A line for each target, or for the first of very many.
std::string target_lines(const Metrics& metrics, std::string_view rows) {
  constexpr std::size_t most_lines = 24;
  std::string text;
  for (const auto& [name, model, trivial, answer] :
       std::span(metrics.targets).first(std::min(metrics.targets.size(), most_lines))) {
    text += metrics.accuracy
                ? fmt::format(
                      "{}: {}accuracy {:.2f}%, against {:.2f}% for always answering the commonest class\n",
                      name, rows, 100 * model, 100 * trivial)
                : fmt::format("{}: {}rmse {:.5g}, against {:.5g} for always answering {}\n", name, rows,
                              model, trivial, answer);
  }
  if (metrics.targets.size() > most_lines)
    text += fmt::format("--json has all {} targets\n", metrics.targets.size());
  return printable(text);
}

std::string as_text(const Metrics& metrics) {
  const std::string score = metrics.accuracy ? fmt::format("accuracy {:.2f}%", 100 * *metrics.accuracy)
                                             : fmt::format("rmse {:.5g}", metrics.rmse.value_or(0));
  return fmt::format("{:<17} loss {:<11.5g} {} rows", score, metrics.loss, metrics.rows);
}

std::string_view name_of(StopReason reason) {
  return reason == StopReason::callback ? "interrupted" : to_string(reason);
}

std::string_view explanation(StopReason reason) {
  switch (reason) {
    case StopReason::converged: return "converged";
    case StopReason::stalled: return "no step lowers the loss any further";
    case StopReason::early_stopping: return "the validation loss stopped falling";
    case StopReason::target_loss: return "the target loss is reached";
    case StopReason::max_updates: return "the limit on updates is reached";
    case StopReason::max_seconds: return "the time is up";
    case StopReason::callback: return "interrupted";
    case StopReason::not_finite:
      return "the loss overflows; try --dtype f64 or a smaller --init-scale, --spectral-radius or "
             "--learning-rate";
  }
  return to_string(reason);
}

}  // namespace

void print_result(const TrainResult& result, bool json) {
  const Summary& summary = result.fit.summary;
  const std::array<std::pair<const char*, std::optional<Metrics>>, 3> splits{
      {{"train", result.fit.train}, {"validation", result.fit.validation}, {"test", result.test}}};
  // The last of them says the most about new rows.
  const auto& [telling_name, telling] = splits[result.test ? 2 : result.fit.validation ? 1 : 0];
  if (json) {
    Json object{{"backend", to_string(result.device)},  {"rows", result.rows},
                {"parameters", result.parameters},      {"updates", summary.updates},
                {"products", summary.products},         {"seconds", summary.seconds},
                {"stop", name_of(summary.stop)},        {"preconditioner", to_string(summary.preconditioner)},
                {"weight_decay", summary.weight_decay}, {"refitted", result.fit.is_refitted}};
    for (const EnsemblePart& part : result.fit.ensemble) object["ensemble"][part.name] = part.share;
    for (const auto& [name, metrics] : splits) {
      if (metrics) object[name] = as_json(*metrics);
    }
    object["targets"] = targets_as_json(telling.value());
    if (result.model_path) object["model"] = *result.model_path;
    return fmt::print("{}", as_line(object));
  }
  fmt::print("Stopped after {} updates, {} curvature products and {:.2f} s: {}.\n", summary.updates,
             summary.products, summary.seconds, explanation(summary.stop));
  std::vector<std::string> parts;
  parts.reserve(result.fit.ensemble.size());
  for (const EnsemblePart& part : result.fit.ensemble)
    parts.push_back(fmt::format("{} ({:.0f}%)", part.name, 100 * part.share));
  if (parts.size() == 1) {
    const std::string& name = result.fit.ensemble.front().name;
    fmt::print("{}\n",
               name == "none"
                   ? "No net added to the baseline on held-out rows, so the model is the baseline alone."
                   : fmt::format("The {} net did best.", name));
  }
  if (parts.size() > 1) fmt::print("The model is made of these kinds of net: {}.\n", fmt::join(parts, ", "));
  if (parts.empty() && summary.kept_update != summary.updates)
    fmt::print("Kept the weights of update {}, which did best on held-out rows.\n", summary.kept_update);
  if (result.fit.is_refitted)
    fmt::print("The validation rows were scored while held out, and then joined the training.\n");
  for (const auto& [name, metrics] : splits) {
    if (metrics) fmt::print("{:<11} {}\n", name, as_text(*metrics));
  }
  fmt::print("{}", target_lines(telling.value(), fmt::format("{} ", telling_name)));
}

void print_solution(const Solution& solution, const std::optional<std::string>& model_path, bool json) {
  const Summary& summary = solution.summary;
  const Network& network = solution.model.network();
  Json object{{"backend", to_string(network.backend().device())},
              {"parameters", network.parameter_count()},
              {"updates", summary.updates},
              {"products", summary.products},
              {"seconds", summary.seconds},
              {"stop", name_of(summary.stop)},
              {"solved", solution.is_solved},
              {"unknowns", Json::object()}};
  std::string text = fmt::format(
      "Stopped after {} updates and {:.2f} s, with a net of {} parameters: {}.\n{:>9} {:>9}  condition\n",
      summary.updates, summary.seconds, network.parameter_count(),
      summary.stop == StopReason::stalled ? "the residuals stopped falling" : explanation(summary.stop),
      "residual", "relative");
  std::vector<int> unmet;
  std::string doubts;
  for (int number = 1;
       const auto& [equation, place, rms, relative, is_fresh, is_met, may_be_noise] : solution.conditions) {
    object["conditions"].push_back({{"equation", equation},
                                    {"place", place},
                                    {"rms", rms},
                                    {"relative", relative},
                                    {"fresh", is_fresh},
                                    {"met", is_met},
                                    {"may_be_noise", may_be_noise}});
    text += fmt::format("{:>9.1e} {:>9.1e}  {}. {}, {}{}\n", rms, relative, number, equation, place,
                        is_fresh ? "" : " (on its own points)");
    if (!is_met) unmet.push_back(number);
    if (may_be_noise)
      doubts += fmt::format(
          "The table of condition {} is missed by {:.2g}. Unless its numbers have that much noise, the "
          "solution does not explain them.\n",
          number, rms);
    ++number;
  }
  text +=
      unmet.empty()
          ? "Solved: every condition is met.\n"
          : fmt::format(
                "NOT SOLVED: the residual of condition {} is too large, so do not rely on this solution.\n",
                fmt::join(unmet, ", "));
  text += doubts;
  for (const auto& [name, value] : solution.model.unknowns()) {
    object["unknowns"][name] = value;
    text += fmt::format("{} = {:.10g}\n", name, value);
  }
  if (model_path) object["model"] = *model_path;
  fmt::print("{}", json ? as_line(object) : printable(text));
  std::fflush(stdout);
}

void print_metrics(const Metrics& metrics, bool json) {
  Json object{{"rows", metrics.rows}};
  object.update(as_json(metrics));
  object["targets"] = targets_as_json(metrics);
  fmt::print("{}", json ? as_line(object) : as_text(metrics) + "\n" + target_lines(metrics, ""));
}

}  // namespace hf::cli
