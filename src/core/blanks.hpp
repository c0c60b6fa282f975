// The blanks around a cell or a name, some of which cannot be seen.
#pragma once

#include <string_view>

namespace tessera {

// This also trims no-break and zero-width spaces, and the byte-order marks within joined files.
inline std::string_view trimmed(std::string_view text) {
  for (bool again = true; again;) {
    again = false;
    for (const std::string_view blank :
         {" ", "\t", "\r", "\n", "\x1a", "\xC2\xA0", "\xEF\xBB\xBF", "\xE2\x80\x8B"}) {
      if (text.starts_with(blank)) text.remove_prefix(blank.size()), again = true;
      if (text.ends_with(blank)) text.remove_suffix(blank.size()), again = true;
    }
  }
  return text;
}

}  // namespace tessera
