#include "tests/support/invert.hpp"

#include <fmt/core.h>

#include "commands/commands.hpp"
#include "core/json.hpp"

namespace tessera::test {

testing::AssertionResult holds(const Inversion& result, double volume, double gap) {
  if (result.lower <= volume && volume <= result.upper && result.gap <= gap)
    return testing::AssertionSuccess();
  return testing::AssertionFailure() << fmt::format("[{}, {}] with gap {} for {}", result.lower,
                                                    result.upper, result.gap, volume);
}

Inversion invert(const std::string& problem, const Flags& flags) {
  const Command& command = command_named("invert");
  Options options(command.options);
  if (!problem.empty()) options.set("problem", problem);
  options.set("device", "cpu").set("threads", "1");
  for (const auto& [name, value] : flags) options.set(name, value);
  Cluster cluster;
  const Json json = command.run({cluster}, options).values.json();
  return {json["digest"],
          json["ending"].is_null() ? "" : json["ending"],
          json["volume"]["lower"],
          json["volume"]["upper"],
          json["gap"],
          json["reached"],
          json["boxes"]["inner"],
          json["boxes"]["outer"],
          json["boxes"]["boundary"],
          json["boxes_evaluated"],
          json["box_volume"]["inner"],
          json["box_volume"]["boundary"],
          json.value("estimate", Json::object()),
          json.value("verdict", ""),
          json.value(Json::json_pointer("/witness/point"), std::vector<double>{})};
}

}  // namespace tessera::test
