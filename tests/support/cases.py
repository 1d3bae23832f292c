"""The four criteria of Amigó et al. (2009), each as classes, a worse clustering and a better."""

AMIGO = "12345 679CDE 8 A B"
CRITERIA = {
    "homogeneity": (AMIGO, "1234 567 89ABCDE", "1234 5 67 89ABCDE"),
    "completeness": ("abcdef gh", "abc def gh", "abcdef gh"),
    "rag bag": ("a b c d e fghi", "abcd efghi", "abcde fghi"),
    "small clusters": ("abcde fg hi jk lm", "abcde f g h i j k l m", "abcd e fg hi jk lm"),
}
