def grade(answer, golds):
    return answer in golds
