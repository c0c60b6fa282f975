#include "core/ubjson.hpp"

#include <stdexcept>

#include "core/json.hpp"

namespace tessera {
namespace {

// A few bytes can declare an array of any length, if its elements are all true, false or null. The
// library would make that array, and it follows any nesting on the stack.
class SizeCheck final : public nlohmann::json_sax<Json> {
 public:
  explicit SizeCheck(std::size_t bytes) : values_left_(bytes) {}

  bool null() override { return take(); }
  bool boolean(bool /*value*/) override { return take(); }
  bool number_integer(number_integer_t /*value*/) override { return true; }
  bool number_unsigned(number_unsigned_t /*value*/) override { return true; }
  bool number_float(number_float_t /*value*/, const string_t& /*text*/) override { return true; }
  bool string(string_t& /*value*/) override { return true; }
  bool binary(binary_t& /*value*/) override { return true; }
  bool key(string_t& /*name*/) override { return true; }
  bool start_object(std::size_t /*size*/) override { return ++depth_ <= max_depth; }
  bool start_array(std::size_t /*size*/) override { return ++depth_ <= max_depth; }
  bool end_object() override { return --depth_ >= 0; }
  bool end_array() override { return --depth_ >= 0; }
  bool parse_error(std::size_t /*place*/, const std::string& /*token*/,
                   const Json::exception& error) override {
    throw std::runtime_error(error.what());
  }

 private:
  static constexpr int max_depth = 100;

  bool take() { return values_left_-- > 0; }

  std::size_t values_left_;
  int depth_ = 0;
};

}  // namespace

Document parse_ubjson(const std::string& bytes) {
  if (SizeCheck check(bytes.size()); !Json::sax_parse(bytes, &check, Json::input_format_t::ubjson))
    throw std::runtime_error("it has more values than bytes, or is nested too deeply");
  return Document(Json::from_ubjson(bytes));
}

}  // namespace tessera
