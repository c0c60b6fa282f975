find_package(fmt REQUIRED)
find_package(nlohmann_json REQUIRED)
find_path(XXHASH_INCLUDE_DIR xxhash.h REQUIRED)
find_library(XXHASH_LIBRARY xxhash REQUIRED)

tessera_library(core SOURCES child.cpp digest.cpp files.cpp options.cpp report.cpp text.cpp LINKS ${XXHASH_LIBRARY})
target_include_directories(tessera_core SYSTEM PRIVATE ${XXHASH_INCLUDE_DIR})
target_link_libraries(tessera_core PUBLIC fmt::fmt nlohmann_json::nlohmann_json)
target_compile_definitions(tessera_core PUBLIC TESSERA_VERSION="${PROJECT_VERSION}")
# fmt/core.h compiles faster than fmt/format.h, but lacks fmt::format unless later versions are asked.
if(fmt_VERSION VERSION_GREATER_EQUAL 11)
  target_compile_definitions(tessera_core PUBLIC FMT_DEPRECATED_HEAVY_CORE)
endif()
