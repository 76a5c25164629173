cmake_minimum_required(VERSION 3.21)
project(markovcore LANGUAGES C)

find_package(Python REQUIRED COMPONENTS Interpreter Development.Module)

set(package markovcore._kernels.native)
set(source_dir ${CMAKE_CURRENT_SOURCE_DIR}/src/_native)
string(JOIN "," directives boundscheck=False wraparound=False cdivision=True initializedcheck=False
       auto_pickle=False autotestdict=False freethreading_compatible=True)

function(add_extension name)
  python_add_library(${name} MODULE ${name}.c WITH_SOABI)
  target_include_directories(${name} PRIVATE ${source_dir})
  if(NOT MSVC)
    # The sanitizers use a debug build, which takes minutes at -O3.
    target_compile_options(${name} PRIVATE $<IF:$<CONFIG:Debug>,-Og,-O3>)
    # No fused multiply-add, so that every machine rounds as the fallback does.
    target_compile_options(${name} PRIVATE -ffp-contract=off -fno-math-errno -fno-trapping-math)
  endif()
  if(CMAKE_C_COMPILER_ID STREQUAL GNU)
    # GCC would turn the short loops that clear or copy lanes into slow string instructions.
    target_compile_options(${name} PRIVATE -fno-tree-loop-distribute-patterns)
  endif()
  install(TARGETS ${name} DESTINATION markovcore/_kernels/native)
endfunction()

# The memoryview runtime is compiled once and shared by all kernels.
add_custom_command(
  OUTPUT _cyutility.c
  COMMAND Python::Interpreter -m cython -3 -X ${directives} --generate-shared=_cyutility.c
  VERBATIM)
add_extension(_cyutility)

file(GLOB kernels CONFIGURE_DEPENDS ${source_dir}/*.pyx)
file(GLOB headers CONFIGURE_DEPENDS ${source_dir}/*.pxd)
foreach(kernel ${kernels})
  get_filename_component(name ${kernel} NAME_WE)
  add_custom_command(
    OUTPUT ${name}.c
    COMMAND Python::Interpreter -m cython -3 -X ${directives} -I ${source_dir}
            --shared=${package}._cyutility --module-name=${package}.${name} ${kernel} -o ${name}.c
    DEPENDS ${kernel} ${headers}
    VERBATIM)
  add_extension(${name})
endforeach()
