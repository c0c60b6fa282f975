#include "model/oddities.hpp"

#include <fmt/core.h>

#include <nlohmann/json.hpp>

#include "core/text.hpp"

namespace tessera {

void Oddities::note(std::uint64_t place, const std::function<std::string()>& describe) {
  if (count_++ > 0) return;
  first_place_ = place;
  first_ = describe ? describe() + " " : "";
}

void Oddities::tell(Cluster& cluster, const datasets::Table& table, const std::string& unit,
                    const std::string& what, std::vector<std::string>& notices) {
  Oddities all;
  for (const std::string& text :
       cluster.all_gather(Json::array({count_, first_place_, first_}).dump())) {
    const Json own = Json::parse(text);
    if (own[0] > 0 && (all.count_ == 0 || own[1] < all.first_place_)) {
      all.first_place_ = own[1];
      all.first_ = own[2];
    }
    all.count_ += own[0].get<std::uint64_t>();
  }
  *this = {};
  if (all.count_ == 0) return;
  notices.push_back(fmt::format("{}: {}, {} {}at {}", what, counted(all.count_, unit),
                                all.count_ == 1 ? "which is" : "of which the first is", all.first_,
                                table.where(all.first_place_)));
}

}  // namespace tessera
