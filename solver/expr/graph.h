#pragma once
typedef int Node;
typedef struct Graph Graph;
