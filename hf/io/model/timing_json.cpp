#include "hf/io/model/timing_json.hpp"

#include "hf/core/base/names.hpp"
#include "hf/io/file/json.hpp"

namespace hf {
namespace {

/// In the order of Clock::Unit.
constexpr std::array<std::string_view, 3> clock_units{"plain", "weekdays", "months"};

/// Calls `visit(key, field)` for each field.
void visit_fields(Baseline::Part& part, const auto& visit) {
  Forecaster& forecaster = part.forecaster;
  visit("share", part.share);
  visit("knee", forecaster.scale.knee);
  visit("centre", forecaster.scale.centre);
  visit("spread", forecaster.scale.spread);
  visit("lag", forecaster.lag);
  visit("trend", forecaster.has_trend);
  visit("level_noise", forecaster.level_noise);
  visit("slope_noise", forecaster.slope_noise);
  visit("wave_noise", forecaster.wave_noise);
  visit("transient_noise", forecaster.transient_noise);
  visit("persistence", forecaster.persistence);
  visit("wavelengths", forecaster.wavelengths);
  visit("settling", forecaster.settling);
}

Json baseline_json(const Baseline& baseline) {
  Json stored{{"spreads", baseline.spreads},
              {"naive_lag", baseline.naive_lag},
              {"is_relative", baseline.is_relative},
              {"stops_at_zero", baseline.stops_at_zero}};
  for (Baseline::Part part : baseline.parts) {
    Json& entry = stored["parts"].emplace_back();
    visit_fields(part, [&](const char* key, const auto& field) { entry[key] = field; });
  }
  return stored;
}

Baseline parse_baseline(const Json& stored) {
  Baseline baseline;
  stored.at("spreads").get_to(baseline.spreads);
  stored.at("naive_lag").get_to(baseline.naive_lag);
  stored.at("is_relative").get_to(baseline.is_relative);
  stored.at("stops_at_zero").get_to(baseline.stops_at_zero);
  for (const Json& entry : stored.at("parts"))
    visit_fields(baseline.parts.emplace_back(),
                 [&](const char* key, auto& field) { entry.at(key).get_to(field); });
  return baseline;
}

}  // namespace

void add_timing(const Preprocessing& preprocessing, Json& stored) {
  if (const std::optional<Clock>& clock = preprocessing.clock) {
    stored["clock"] = {{"name", clock->name},
                       {"index", clock->index},
                       {"unit", clock_units.at(static_cast<std::size_t>(clock->unit))},
                       {"step", clock->step}};
    if (clock->date_format) stored["clock"]["date_format"] = *clock->date_format;
  }
  for (const Baseline& baseline : preprocessing.baselines)
    stored["baselines"].push_back(baseline_json(baseline));
  if (preprocessing.read_steps > 0) stored["read_steps"] = preprocessing.read_steps;
  for (const auto& [input, steps] : preprocessing.delays)
    stored["delays"].push_back({{"input", input}, {"steps", steps}});
  if (preprocessing.memory > 0) stored["memory"] = preprocessing.memory;
  for (const auto& [target, mean, scale, start] : preprocessing.integrators)
    stored["integrators"].push_back({{"target", target}, {"mean", mean}, {"scale", scale}, {"start", start}});
}

void parse_timing(const Json& stored, Preprocessing& preprocessing) {
  if (stored.contains("clock")) {
    const Json& entry = stored.at("clock");
    Clock& clock = preprocessing.clock.emplace(Clock{entry.at("name"), entry.at("index")});
    require(clock.index >= 0 && clock.index < preprocessing.table_columns,
            "its clock has an impossible position");
    if (entry.contains("date_format")) clock.date_format = entry.at("date_format").get<std::string>();
    clock.unit = enumerator_named<Clock::Unit>("unit", entry.at("unit").get<std::string>(), clock_units);
    entry.at("step").get_to(clock.step);
  }
  for (const Json& entry : stored.value("baselines", Json::array()))
    preprocessing.baselines.push_back(parse_baseline(entry));
  preprocessing.read_steps = stored.value("read_steps", Index{0});
  for (const Json& entry : stored.value("delays", Json::array()))
    preprocessing.delays.push_back({entry.at("input"), entry.at("steps")});
  preprocessing.memory = stored.value("memory", Index{0});
  for (const Json& entry : stored.value("integrators", Json::array()))
    preprocessing.integrators.push_back(
        {entry.at("target"), entry.at("mean"), entry.at("scale"), entry.at("start")});
}

}  // namespace hf
