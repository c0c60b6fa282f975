#include "report/markup.hpp"

#include "core/text.hpp"

namespace tessera::report {

// XML has no way to write control codes, nor U+FFFE and U+FFFF.
std::string escaped(std::string_view text) {
  std::string out;
  for (const char c : text) {
    switch (c) {
      case '&': out += "&amp;"; break;
      case '<': out += "&lt;"; break;
      case '>': out += "&gt;"; break;
      case '"': out += "&quot;"; break;
      default: out += static_cast<unsigned char>(c) < ' ' ? ' ' : c;
    }
  }
  return replaced(replaced(out, "\uFFFE", "\uFFFD"), "\uFFFF", "\uFFFD");
}

}  // namespace tessera::report
