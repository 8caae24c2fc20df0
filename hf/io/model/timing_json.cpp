#include "hf/io/model/timing_json.hpp"

#include "hf/core/base/names.hpp"
#include "hf/io/file/json.hpp"

namespace hf {
namespace {

/// In the order of Clock::Unit.
constexpr std::array<std::string_view, 3> clock_units{"plain", "weekdays", "months"};

/// Calls `visit(key, field)` for each field.
void visit_fields(Baseline& baseline, const auto& visit) {
  visit("knee", baseline.knee);
  visit("centre", baseline.centre);
  visit("scale", baseline.scale);
  visit("level_noise", baseline.level_noise);
  visit("slope_noise", baseline.slope_noise);
  visit("wave_noise", baseline.wave_noise);
  visit("transient_noise", baseline.transient_noise);
  visit("slope_damping", baseline.slope_damping);
  visit("persistence", baseline.persistence);
  visit("wavelengths", baseline.wavelengths);
  visit("settling", baseline.settling);
  visit("naive_lag", baseline.naive_lag);
  visit("naive", baseline.is_naive);
  visit("spreads", baseline.spreads);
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
  for (Baseline baseline : preprocessing.baselines) {
    Json& entry = stored["baselines"].emplace_back();
    visit_fields(baseline, [&](const char* key, const auto& field) { entry[key] = field; });
  }
  if (preprocessing.reads_warm_up) stored["reads_warm_up"] = true;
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
    visit_fields(preprocessing.baselines.emplace_back(),
                 [&](const char* key, auto& field) { entry.at(key).get_to(field); });
  preprocessing.reads_warm_up = stored.value("reads_warm_up", false);
  preprocessing.memory = stored.value("memory", Index{0});
  for (const Json& entry : stored.value("integrators", Json::array()))
    preprocessing.integrators.push_back(
        {entry.at("target"), entry.at("mean"), entry.at("scale"), entry.at("start")});
}

}  // namespace hf
