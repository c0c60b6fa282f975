# Later versions need Abseil, which only their own package file knows of.
find_package(Protobuf CONFIG QUIET)
if(NOT Protobuf_FOUND)
  find_package(Protobuf REQUIRED)
endif()
find_path(ONNX_INCLUDE_DIR onnx/onnx_pb.h REQUIRED)
find_library(ONNX_PROTO_LIBRARY onnx_proto REQUIRED)

add_library(onnx_schema INTERFACE)
target_include_directories(onnx_schema SYSTEM INTERFACE ${ONNX_INCLUDE_DIR})
target_compile_definitions(onnx_schema INTERFACE ONNX_ML=1 ONNX_NAMESPACE=onnx)
target_link_libraries(onnx_schema INTERFACE ${ONNX_PROTO_LIBRARY} protobuf::libprotobuf)

tessera_library(formats USES core ir LINKS onnx_schema)
