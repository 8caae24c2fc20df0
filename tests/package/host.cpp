double disagreement();

int main() { return disagreement() < 1e-6 ? 0 : 1; }
