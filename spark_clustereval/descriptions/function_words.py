"""The English words that hold a sentence together, and say nothing of its topic."""

_BY_ROLE = {
    "determiners": "a all an another any both each either every other some such that the these "
    "this those",
    "pronouns": "he her him his i it its me my our she their them they we what which who whom "
    "whose you your",
    "prepositions": "about as at between by during for from in into of on onto over per than "
    "through to under upon via with within without",
    "conjunctions": "and because but how if nor or so then when where whether while why",
    "verbs": "am are be been being can could did do does had has have is shall should was were "
    "will would",
    "adverbs": "also here just more most no not only there too very",
    # An apostrophe parts a word, as in "it's" and "don't".
    "pieces": "didn doesn don isn ll s t ve",
}
FUNCTION_WORDS = frozenset(word for words in _BY_ROLE.values() for word in words.split())
