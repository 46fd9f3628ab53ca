/* Scores rows with an export through TensorFlow's C API.
 *
 *   score EXPORT OUTPUT_TENSOR ROWS [INPUT_TENSOR TEXT...]...
 *
 * Each input is a string placeholder, followed by ROWS texts.
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "tensorflow/c/c_api.h"

static void check(TF_Status *status) {
  if (TF_GetCode(status) != TF_OK) {
    fprintf(stderr, "%s\n", TF_Message(status));
    exit(1);
  }
}

static TF_Output find(TF_Graph *graph, char *name) {
  char *colon = strrchr(name, ':');
  *colon = '\0';
  TF_Output tensor = {TF_GraphOperationByName(graph, name), atoi(colon + 1)};
  if (!tensor.oper) {
    fprintf(stderr, "The graph has no %s.\n", name);
    exit(1);
  }
  return tensor;
}

static TF_Tensor *texts(char **cells, int64_t rows) {
  TF_Tensor *tensor = TF_AllocateTensor(TF_STRING, &rows, 1, rows * sizeof(TF_TString));
  TF_TString *values = TF_TensorData(tensor);
  for (int row = 0; row < rows; row++) {
    TF_StringInit(&values[row]);
    TF_StringCopy(&values[row], cells[row], strlen(cells[row]));
  }
  return tensor;
}

int main(int argc, char **argv) {
  const char *tag = "serve";
  TF_Status *status = TF_NewStatus();
  TF_Graph *graph = TF_NewGraph();
  TF_Session *session =
      TF_LoadSessionFromSavedModel(TF_NewSessionOptions(), NULL, argv[1], &tag, 1, graph, NULL, status);
  check(status);

  int rows = atoi(argv[3]), count = (argc - 4) / (rows + 1);
  TF_Output inputs[count], output = find(graph, argv[2]);
  TF_Tensor *values[count], *scores;
  for (int input = 0; input < count; input++) {
    char **words = argv + 4 + input * (rows + 1);
    inputs[input] = find(graph, words[0]);
    values[input] = texts(words + 1, rows);
  }
  TF_SessionRun(session, NULL, inputs, values, count, &output, &scores, 1, NULL, 0, NULL, status);
  check(status);
  for (int row = 0; row < rows; row++) printf("%.9g\n", ((float *)TF_TensorData(scores))[row]);
  return 0;
}
