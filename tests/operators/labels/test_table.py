import pytest

from foveate.operators.labels import read_labels
from tests.operators.labels.samples import CAR, objects, refusal

HEADER = "image,xmin,ymin,xmax,ymax,label\n"


@pytest.fixture(autouse=True)
def _picture(_empty_folder, write):
    write("a.jpg")


@pytest.mark.parametrize(
    "text",
    [
        "filename,width,height,class,xmin,ymin,xmax,ymax\na.jpg,100,80,car,10,20,40,60",
        "file,width,height,class,xmin,ymin,xmax,ymax\na.jpg,30,40,car,10,20,40,60",
        "label_name,bbox_x,bbox_y,bbox_width,bbox_height,image_name\ncar,10,20,30,40,a.jpg",
        "ImageID,LabelName,XMin,XMax,YMin,YMax\na,car,0.1,0.4,0.25,0.75",
        "Image\tCenter X (px)\tCenter Y (px)\tW\tH\tSpecies\na.jpg\t25\t40\t30\t40\tcar",
        "\ufeffSurvey, May\n\nimage;x1;y1;x2;y2;class\r\n;;;;;\r\na.jpg;10,0;20,00;40;60;car;\r\n",
        'img | x0 | y0 | x1 | y1 | label\n"a.jpg"| 10 | 20 | 40 | 60 | car',
        HEADER + 'a.jpg,"10,0","20,000",40,60,car\n' + HEADER,
        "x1,y1,x2,y2,x3,y3,x4,y4,label\n10,30,30,20,40,50,20,60,car",
    ],
)
def test_the_usual_tables_give_the_same_box(write, text):
    assert objects(write("a.csv", text)) == CAR


def test_a_row_with_only_a_picture_is_background(write):
    write("b.jpg")
    labels = read_labels(write("l.csv", HEADER + "a.jpg,1,2,3,4,car\nb.jpg,,,,,"))
    assert [len(image.boxes) for image in labels.images] == [1, 0]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("image,x,y,w,h\na.jpg,1,2,3,4", "corner or its centre"),
        ("x,y,label,class\n1,2,a,b", "both 'label' and 'class' could be the class"),
        ("a.jpg,10,20,40,60,car", "needs a header"),
        ("xmin,ymin,xmax\n1,2,3", "needs xmin, ymin, xmax and ymax"),
        ("lat,lon\n50.1,8.2", "map coordinates"),
        ("x;y\n1,234;20", "line 2: '1,234' could be a decimal or in the thousands"),
        ("x;y\n1.234;20,5", "line 2: '1.234' could be a decimal or in the thousands"),
        (HEADER + "a.jpg,10,5,20,40,60,car", "line 2: has 7 cells"),
        (HEADER + "a.jpg,10,,40,60,car", "line 2: expected a number, found nothing"),
        (HEADER + ",10,20,40,60,car", "line 2: names no picture"),
        (HEADER + 'a.jpg,1,2,3,4,"car\na.jpg,1,2,3,4,car', "quote"),
        ("width,height,xmin,ymin,xmax,ymax\n200,160,1,2,3,4", "drawn on 200x160"),
    ],
)
def test_an_ambiguous_or_broken_table_is_refused_by_name(write, text, cause):
    message = refusal(write("a.csv", text))
    assert message.startswith("a.csv")
    assert cause in message
