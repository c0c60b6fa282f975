#include "store/damage.hpp"

#include "core/error.hpp"
#include "core/json.hpp"

namespace tessera::store {

void expect(bool holds, const char* why) {
  if (!holds) throw std::invalid_argument(why);
}

void check_intact(const std::filesystem::path& path, const std::function<void()>& read) {
  const auto damaged = [&](const std::string& why) {
    return InputError(path.string() + " is damaged: " + why);
  };
  try {
    read();
  } catch (const std::invalid_argument& error) {
    throw damaged(error.what());
  } catch (const std::logic_error&) {
    throw damaged("a size or a number in it is out of range");
  } catch (const nlohmann::json::exception& error) {
    const std::string why = error.what();
    throw damaged("in one of its records, " + why.substr(why.find(' ') + 1));
  }
}

}  // namespace tessera::store
