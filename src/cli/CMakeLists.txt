find_package(CLI11 REQUIRED)

add_executable(tessera arguments.cpp console.cpp main.cpp)
target_link_libraries(tessera PRIVATE tessera_api tessera_core CLI11::CLI11)
set_target_properties(tessera PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
