cmake_minimum_required(VERSION 3.13)
project(dependent C)

find_package(undying 0.1 REQUIRED)

add_executable(shared ../examples/persistent.c)
target_link_libraries(shared undying::undying)

add_executable(static ../examples/persistent.c)
target_link_libraries(static undying::static)

add_executable(unchanged ../examples/unchanged.c)
target_link_libraries(unchanged undying::pmpi)
